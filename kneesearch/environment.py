"""Environment variables that hold for a block only. Ray and MLflow take many of their settings from them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

QUIET_ONNX = {"ORT_DISABLE_TELEMETRY": "1"}
"""ONNX Runtime reports its use to its maker, unless this is set as it is imported."""


@contextmanager
def environment(values: Mapping[str, str] | None = None) -> Iterator[None]:
    """Set these variables. Afterwards undo every change, also those that libraries have made in the block."""
    before = dict(os.environ)
    os.environ.update(values or {})
    try:
        yield
    finally:
        # Other threads are reading the environment, so it is never emptied.
        for name in set(os.environ) - set(before):
            del os.environ[name]
        os.environ.update({name: value for name, value in before.items() if os.environ.get(name) != value})
