"""The errors that users are meant to read."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A spec, file or request cannot be used. The message names the cause and the fix."""


class SweepError(RuntimeError):
    """A sweep could not finish, although its input was accepted."""


class SweepStoppedError(SweepError):
    """A sweep was asked to stop, or its time was up. It can be resumed."""


class StorageError(SweepError):
    """A disk is full or failing, or S3 refuses. What was written before is whole."""


class DivergedError(ArithmeticError):
    """The loss or the predictions are no longer finite."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, or all of them."""
    options = list(known)
    close = difflib.get_close_matches(word.lower(), options, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(options)}."


def some(items: Iterable[object], most: int = 5) -> str:
    """The first few items, for a message."""
    listed = [str(item) for item in items]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def first_line(error: object) -> str:
    """Of another program's error, for a message."""
    return str(error).strip().partition("\n")[0][:200]
