"""Turning a failed validation into one message that names the file, the field and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from kneesearch.errors import InputError


def describe(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    field = ".".join(str(part) for part in first["loc"])
    if first["type"] == "missing":
        return f"{field} is required"
    if first["type"] == "value_error":
        message = describe(first["ctx"]["error"])
    else:
        message = f"{first['msg']}, not {first['input']!r:.80}"
    return f"{field}: {message}" if field else message


@contextmanager
def input_errors(where: str) -> Iterator[None]:
    """Report any `ValueError` in the block as bad input at `where`."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{where}: {describe(error)}") from None
