"""Telling and showing that new images are unlike a model's training images."""

import numpy as np
from matplotlib.figure import Figure

from kneesearch.report.plotting import WIDTH, Plot

TITLE_HEIGHT = 0.3
"""In inches."""


def side_by_side(training: np.ndarray, unlike: np.ndarray, others: np.ndarray) -> Plot:
    """Each argument holds a few prepared pictures, as (N, H, W) bytes, and may be empty."""
    titled = {
        "Training images": training,
        "New images that are unlike the training images": unlike,
        "Other new images": others,
    }
    rows = {title: pictures for title, pictures in titled.items() if len(pictures)}
    columns, (height, width) = max(4, *map(len, rows.values())), training.shape[1:]
    picture_height = WIDTH / columns * height / width
    figure = Figure((WIDTH, len(rows) * (picture_height + TITLE_HEIGHT) + 0.1))
    total = figure.get_figheight()
    for row, (title, pictures) in enumerate(rows.items()):
        bottom = 1 - (row + 1) * (picture_height + TITLE_HEIGHT) / total
        figure.text(0.005, bottom + (picture_height + 0.06) / total, title, weight="bold")
        for column, picture in enumerate(pictures):
            axes = figure.add_axes(((column + 0.02) / columns, bottom, 0.96 / columns, picture_height / total))
            axes.imshow(picture, cmap="gray", vmin=0, vmax=255)
            axes.set_axis_off()
    caption = (
        "These pictures are cropped and prepared as the model sees them. Look for differences in the position, size "
        "and shape of the knee, and in contrast and sharpness."
    )
    return Plot("Training images and new images", caption, figure)
