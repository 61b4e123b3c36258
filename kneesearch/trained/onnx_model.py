"""A model as one ONNX file."""

import json
import logging
import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from kneesearch.data.images import Image
from kneesearch.environment import QUIET_ONNX, environment
from kneesearch.errors import InputError, SweepError
from kneesearch.trained.model import Model

TOLERANCE = 1e-4


class Graph(nn.Module):
    """The members' mean probabilities and, with a decision rule, the predicted classes."""

    def __init__(self, model: Model):
        super().__init__()
        self.networks, self.rule = nn.ModuleList(map(model.network, model.members)), model.rule
        self.gains: Tensor
        self.register_buffer("gains", torch.tensor(model.rule.gains if model.rule else []))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        mean = torch.stack([network(images) for network in self.networks]).mean(0)
        if not self.rule:
            return (mean,)
        calibrated = (mean.clamp_min(1e-12).log() / self.rule.temperature).softmax(1)
        return calibrated, (calibrated @ self.gains).argmax(1)


def write_onnx(model: Model, path: Path) -> None:
    """The graph maps (N, H, W) prepared bytes to probabilities. It is checked against PyTorch before it is kept."""
    if len({member.settings.preprocess.model_copy(update={"normalize": True}) for member in model.members}) > 1:
        raise InputError(
            "these runs prepare their images in different ways, so they cannot share one ONNX file. Add --seed."
        )
    graph = Graph(model).eval()
    shape = (5, *model.preparation(model.members[0]).shape)
    images = torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with environment(QUIET_ONNX), warnings.catch_warnings(action="ignore"), torch.no_grad():
        import onnxruntime

        try:
            program: Any = torch.onnx.export(
                graph,
                (images[:2],),
                input_names=["images"],
                output_names=["probabilities", "prediction"] if model.rule else ["probabilities"],
                dynamic_shapes=({0: "batch"},),
                verbose=False,
            )
            written = program.model_proto
            from_onnx, *_ = onnxruntime.InferenceSession(written.SerializeToString()).run(
                None, {"images": images[2:].numpy()}
            )
        except Exception as error:  # The exporter and the runtime each have their own kinds.
            cause = f"{(error.__cause__ or error)!s:.200}"
            raise SweepError(
                f"'{model.variant}' cannot be written as ONNX ({cause}). To export it without ONNX, add --no-onnx."
            ) from error
        if not (difference := np.abs(from_onnx - graph(images[2:])[0].numpy()).max()) <= TOLERANCE:
            raise SweepError(f"as ONNX, '{model.variant}' would give probabilities that are off by {difference:.2g}")
    for node in written.graph.node:
        del node.metadata_props[:]  # Stack traces, with this machine's paths.
    onnx.helper.set_model_props(
        written, {"classes": json.dumps(model.classes), "kneesearch": json.dumps(model.description())}
    )
    onnx.save(written, path)


def onnx_input(path: str | os.PathLike[str], images: Iterable[Image], sides: Sequence[str] | None = None) -> np.ndarray:
    """The input `images` of an exported ONNX file: radiographs, cropped and resized as that file describes.

    It has a row for each knee, image by image and from left to right. An image without a knee raises an `InputError`.
    """
    properties = {each.key: each.value for each in onnx.load(os.fspath(path)).metadata_props}
    model = Model.from_description(json.loads(properties["kneesearch"]), Path())
    return np.concatenate(list(map(model.preparation(model.members[0]), model.locator.all_with_knees(images, sides))))
