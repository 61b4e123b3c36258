"""Finding, decoding, auditing, splitting and caching radiographs."""

from kneesearch.data.images import read_image
from kneesearch.data.knees import Knee, crop_knee, find_knees

__all__ = ["Knee", "crop_knee", "find_knees", "read_image"]
