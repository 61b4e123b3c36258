"""The parts of a search on Ray Tune. A sweep is built from them, and docs/python.md shows them in your own Tuner."""

from typing import TYPE_CHECKING

from kneesearch.lazy import exports

if TYPE_CHECKING:
    from kneesearch.sweeps.sweeping import final_runs
    from kneesearch.tune.callback import MLflowCallback
    from kneesearch.tune.configs import param_space
    from kneesearch.tune.searcher import VariantSearch
    from kneesearch.tune.trainables import trainable

__all__ = ["MLflowCallback", "VariantSearch", "final_runs", "param_space", "trainable"]
__getattr__ = exports(
    {
        "MLflowCallback": "kneesearch.tune.callback",
        "VariantSearch": "kneesearch.tune.searcher",
        "final_runs": "kneesearch.sweeps.sweeping",
        "param_space": "kneesearch.tune.configs",
        "trainable": "kneesearch.tune.trainables",
    }
)
