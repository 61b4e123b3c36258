"""Finding, decoding, auditing, splitting and caching radiographs."""

from kneesearch.data.images import read_image

__all__ = ["read_image"]
