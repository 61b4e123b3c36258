"""A model as one ONNX file."""

import json
import os
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from kneesearch.errors import InputError, SweepError
from kneesearch.trained.model import Image, Model

TOLERANCE = 1e-4


class Mean(nn.ModuleList):
    def forward(self, images: Tensor) -> Tensor:
        return torch.stack([network(images) for network in self]).mean(0)


def write_onnx(model: Model, path: Path) -> None:
    """The graph maps (N, H, W) prepared bytes to probabilities. It is checked against PyTorch before it is kept."""
    if len({member.settings.preprocess.model_copy(update={"normalize": True}) for member in model.members}) > 1:
        raise InputError("these runs prepare their images in different ways, so no one graph serves them. Add --seed.")
    graph = Mean(map(model.network, model.members)).eval()
    shape = (5, *model.preparation(model.members[0]).shape)
    images = torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    names = {"input_names": ["images"], "output_names": ["probabilities"]}
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"), torch.no_grad():
        draft = Path(scratch) / path.name
        try:
            any_batch = {name: {0: "batch"} for (name,) in names.values()}
            torch.onnx.export(graph, (images[:2],), draft, dynamic_axes=any_batch, dynamo=False, **names)  # type: ignore[arg-type]
            (found,) = onnxruntime.InferenceSession(draft).run(None, {"images": images[2:].numpy()})
        except Exception as error:  # The exporter and the runtime each have their own kinds.
            raise SweepError(f"'{model.variant}' cannot be written as ONNX: {error!s:.300}") from error
        if (difference := np.abs(found - graph(images[2:]).numpy()).max()) > TOLERANCE:
            raise SweepError(f"as ONNX, '{model.variant}' would give probabilities that are off by {difference:.2g}")
        written = onnx.load(draft)
    onnx.helper.set_model_props(
        written, {"classes": json.dumps(model.classes), "kneesearch": json.dumps(model.description())}
    )
    onnx.save(written, path)


def onnx_input(path: str | os.PathLike[str], images: Iterable[Image]) -> np.ndarray:
    """The input `images` of an exported ONNX file: radiographs, cropped and resized as that file describes."""
    properties = {each.key: each.value for each in onnx.load(os.fspath(path)).metadata_props}
    model = Model.from_description(json.loads(properties["kneesearch"]), Path())
    return np.stack(list(map(model.preparation(model.members[0]), images)))
