"""Importing this module makes Python's garbage collector run less often.

At its usual pace, it takes a third of the time to load Ray and torch, and each slot is six processes that load Ray.
"""

import gc

USUAL_THRESHOLDS = gc.get_threshold()
gc.set_threshold(100_000)


def collect_as_usual() -> None:
    """For a process that trains, where a few dead objects may hold much memory."""
    gc.set_threshold(*USUAL_THRESHOLDS)
