"""The model families. Nothing here knows of Ray or MLflow."""

from kneesearch.models.classifier import Classifier
from kneesearch.models.registry import build

__all__ = ["Classifier", "build"]
