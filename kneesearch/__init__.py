"""Hyperparameter and ablation search for knee radiographs."""

from typing import TYPE_CHECKING

from kneesearch.errors import InputError, SweepError, SweepStoppedError
from kneesearch.lazy import exports

if TYPE_CHECKING:
    from kneesearch import data, models, stats
    from kneesearch.search.result import SweepResult
    from kneesearch.search.sweeping import sweep
    from kneesearch.spec.loading import load_spec
    from kneesearch.spec.schema import Spec

__all__ = [
    "InputError",
    "Spec",
    "SweepError",
    "SweepResult",
    "SweepStoppedError",
    "data",
    "load_spec",
    "models",
    "stats",
    "sweep",
]
__getattr__ = exports(
    {
        "Spec": "kneesearch.spec.schema",
        "SweepResult": "kneesearch.search.result",
        "load_spec": "kneesearch.spec.loading",
        "sweep": "kneesearch.search.sweeping",
        "data": "kneesearch.data",
        "models": "kneesearch.models",
        "stats": "kneesearch.stats",
    }
)
