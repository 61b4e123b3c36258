"""Finding the knees of a radiograph, and cropping them at one anatomical scale."""

from kneesearch.data.knees.cropping import Box, crop_box, crop_knee, is_cropped
from kneesearch.data.knees.finding import VERSION, Knee, find_knees

__all__ = ["VERSION", "Box", "Knee", "crop_box", "crop_knee", "find_knees", "is_cropped"]
