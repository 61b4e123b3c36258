"""Whether a set of new images, as a whole, is unlike a model's training images."""

from scipy.special import bdtrc

MOST_BY_CHANCE = 0.05
"""A set from the training data's own source has a smaller share of unlike images than this."""
ALPHA = 0.01


def is_unlike_set(unlike: int, images: int) -> bool:
    """A one-sided binomial test, so that one odd image among a few says nothing about the others."""
    return unlike > 0 and bool(bdtrc(unlike - 1, images, MOST_BY_CHANCE) < ALPHA)
