"""The shipped network: what it is given, and what it answers. `detector/train.py` trains it."""

from functools import cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import cv2
import numpy as np

from kneesearch.environment import QUIET_ONNX, environment

if TYPE_CHECKING:
    import onnxruntime

WEIGHTS = Path(__file__).with_name("detector.onnx")
STRIDE = 8
"""The network answers once for each cell of so many pixels."""
JOINT_WIDTH = 40
"""The width in pixels at which the network knows a joint best. It finds joints from 0.7 to 1.4 times as wide."""
MARGIN = 3
"""In training a picture lay on an empty canvas, so it is given so many empty cells on each side."""
NEIGHBOURHOOD = 17
FLAT = 3.0
"""Differences of fewer grey levels than this are not made stronger."""
IMPORTING = Lock()


def local_contrast(picture: np.ndarray) -> np.ndarray:
    """Each pixel against its neighbourhood, so that exposure and contrast enhancement matter little."""
    values = cv2.normalize(picture, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_32F)
    window = (NEIGHBOURHOOD, NEIGHBOURHOOD)
    detail = values - cv2.blur(values, window)
    return detail / (cv2.blur(np.abs(detail), window) + FLAT)


def four_views(contrast: np.ndarray) -> np.ndarray:
    """The picture, its negative, its mirror image and the negative of that."""
    return np.stack([contrast, -contrast, contrast[:, ::-1], -contrast[:, ::-1]])


@cache
def session(weights: Path = WEIGHTS) -> "onnxruntime.InferenceSession":
    """One session serves all threads, and works in the thread that calls it."""
    with IMPORTING, environment(QUIET_ONNX):
        import onnxruntime  # Memory that a process which only trains need not pay.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(weights.read_bytes(), options, providers=["CPUExecutionProvider"])


def propose(contrasts: np.ndarray) -> np.ndarray:
    """For pictures as `local_contrast` gives them, the joint that each cell sees.

    The result has the shape (pictures, 4, rows, columns): x, y and width in pixels, and the confidence.
    """
    canvas = np.pad(contrasts, [(0, 0), (MARGIN * STRIDE,) * 2, (MARGIN * STRIDE,) * 2])
    (answers,) = session().run(None, {"contrast": canvas[:, None]})
    logit, right, down, log_width = answers[:, :, MARGIN : 1 - MARGIN, MARGIN : 1 - MARGIN].transpose(1, 0, 2, 3)
    rows, columns = np.indices(logit.shape[1:])
    x, y = (columns + right) * STRIDE + 0.5, (rows + down) * STRIDE + 0.5
    return np.stack([x, y, JOINT_WIDTH * np.exp(log_width), 0.5 + 0.5 * np.tanh(logit / 2)], axis=1)
