"""The parts of a search, for your own `ray.tune.Tuner`. docs/python.md shows them together."""

from kneesearch.tune.callback import MLflowCallback, final_runs
from kneesearch.tune.configs import param_space
from kneesearch.tune.searcher import VariantSearch
from kneesearch.tune.trainables import trainable

__all__ = ["MLflowCallback", "VariantSearch", "final_runs", "param_space", "trainable"]
