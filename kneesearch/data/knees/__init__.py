"""Finding the knees of a radiograph, and cropping them at one anatomical scale."""

from kneesearch.data.knees.cropping import Box, crop_box, crop_knee, is_cropped
from kneesearch.data.knees.finding import VERSION, Knee, find_knees
from kneesearch.data.knees.proportions import find_stretch

__all__ = ["VERSION", "Box", "Knee", "crop_box", "crop_knee", "find_knees", "find_stretch", "is_cropped"]
