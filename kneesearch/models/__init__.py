"""The model families. Nothing here knows of Ray or MLflow."""

from kneesearch.models.classifier import Classifier, Parts
from kneesearch.models.registry import build

__all__ = ["Classifier", "Parts", "build"]
