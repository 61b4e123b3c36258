"""Hyperparameter and ablation search for knee radiographs.

What this module, `kneesearch.data`, `.models`, `.stats` and `.tune` list in `__all__` is public. The rest may change.
"""

from typing import TYPE_CHECKING

from kneesearch.errors import InputError, SweepError, SweepStoppedError
from kneesearch.lazy import exports

if TYPE_CHECKING:
    from kneesearch import data, models, stats, tune
    from kneesearch.spec.loading import load_spec
    from kneesearch.spec.schema import Spec
    from kneesearch.sweeps.result import SweepResult
    from kneesearch.sweeps.sweeping import sweep
    from kneesearch.trained.model import Model, load_model
    from kneesearch.trained.onnx_model import onnx_input

__all__ = [
    "InputError",
    "Model",
    "Spec",
    "SweepError",
    "SweepResult",
    "SweepStoppedError",
    "data",
    "load_model",
    "load_spec",
    "models",
    "onnx_input",
    "stats",
    "sweep",
    "tune",
]
__getattr__ = exports(
    {
        "Model": "kneesearch.trained.model",
        "Spec": "kneesearch.spec.schema",
        "SweepResult": "kneesearch.sweeps.result",
        "load_model": "kneesearch.trained.model",
        "load_spec": "kneesearch.spec.loading",
        "onnx_input": "kneesearch.trained.onnx_model",
        "sweep": "kneesearch.sweeps.sweeping",
        **{name: f"kneesearch.{name}" for name in ("data", "models", "stats", "tune")},
    }
)
