"""Grad-CAM (Selvaraju et al., 2017): where in an image a model finds its evidence for a class."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from kneesearch.models import Classifier

CASES = 2
"""How many right and how many wrong cases of each class are pictured."""
PICTURE_WIDTH = 224


def grad_cam(model: Classifier, x: Tensor, classes: Tensor) -> Tensor:
    """(N, H, W) maps from 0 to 1, of the evidence for each image's class against the other classes."""
    model.eval()
    with torch.no_grad():
        features = model.feature_map(x)
    with (
        torch.enable_grad(),
        torch.backends.cudnn.flags(enabled=False),
    ):  # cuDNN's RNNs have no gradient in eval.
        logits = model.classify(model.embed(features.requires_grad_()))
        evidence = logits.gather(1, classes[:, None])[:, 0] - logits.mean(1)
        (gradient,) = torch.autograd.grad(evidence.sum(), features)
    weights = model.as_grid(gradient).mean((2, 3), keepdim=True)
    maps = (weights * model.as_grid(features.detach())).sum(1, keepdim=True).relu()
    maps = F.interpolate(maps, x.shape[2:], mode="bilinear")[:, 0]
    return maps / maps.amax((1, 2), keepdim=True).clamp_min(1e-12)


def telling_cases(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each class, its surest right answers and its worst errors."""
    surest_first = np.argsort(-probabilities[np.arange(len(labels)), labels], kind="stable")
    right = probabilities.argmax(1) == labels
    cases = []
    for label in np.unique(labels):
        own = surest_first[labels[surest_first] == label]
        cases += [*own[right[own]][:CASES], *own[~right[own]][-CASES:]]
    return np.array(cases)


def picture(image: np.ndarray, heat: np.ndarray | None, width: int = PICTURE_WIDTH) -> bytes:
    """A JPEG of the image, with its overlay beside it if there is one."""
    panels = [cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)]
    if heat is not None:
        colours = cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_INFERNO)
        panels.append(cv2.addWeighted(panels[0], 0.55, colours, 0.55, 0))
    scale = width / image.shape[1]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.imencode(".jpg", cv2.resize(np.hstack(panels), None, fx=scale, fy=scale, interpolation=method))[
        1
    ].tobytes()
