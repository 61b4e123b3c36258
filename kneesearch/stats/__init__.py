"""Metrics and inference. Nothing here loads torch, Ray or MLflow."""

from typing import TYPE_CHECKING

from kneesearch.lazy import exports

if TYPE_CHECKING:
    from kneesearch.stats.comparison import compare

__all__ = ["compare"]
__getattr__ = exports({"compare": "kneesearch.stats.comparison"})
