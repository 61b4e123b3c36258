"""What a training keeps on disk. The files are safetensors, so loading one never runs code.

A training's folder holds `checkpoint.safetensors` while it is unfinished, and then `weights.safetensors`
with the best epoch alone. Both carry the curve.
"""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from kneesearch.storage.files import atomic
from kneesearch.training.jobs import CHECKPOINT
from kneesearch.training.loop import Training

FORMAT = 1
Tensors = dict[str, Tensor]


def save(path: Path, tensors: Tensors, **notes: Any) -> None:
    # Tied weights share memory, which safetensors refuses.
    shared = len({tensor.untyped_storage().data_ptr() for tensor in tensors.values()}) < len(tensors)
    packed = {name: (tensor.clone() if shared else tensor).contiguous() for name, tensor in tensors.items()}
    with atomic(path) as scratch:
        try:
            save_file(packed, scratch, {"kneesearch": json.dumps({"format": FORMAT, **notes})})
        except SafetensorError as error:  # Its name for a full disk.
            raise OSError(str(error)) from error


def load(path: Path) -> tuple[Tensors, dict[str, Any]] | None:
    """A file's tensors and notes, or None if it is missing or damaged."""
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            return tensors, json.loads(file.metadata()["kneesearch"])
    except (FileNotFoundError, SafetensorError):
        return None


def save_checkpoint(training: Training, folder: Path) -> None:
    parts = {"model": training.model.state_dict(), "best": training.best}
    if training.scored is not training.model:
        parts["scored"] = training.scored.state_dict()
    parts |= {str(index): state for index, state in training.optimizer.state_dict()["state"].items()}
    tensors = {f"{part}/{name}": t for part, state in parts.items() for name, t in state.items() if t is not None}
    save(folder / CHECKPOINT, tensors, curve=training.curve, loss_scale=training.scaler.state_dict())


def resume(training: Training, folder: Path, until: float) -> None:
    """Continue from the folder's checkpoint, if it has one of at most so many epochs."""
    if (saved := load(folder / CHECKPOINT)) is None or len(saved[1]["curve"]) > until:
        return
    parts: dict[str, Tensors] = defaultdict(dict)
    for key, tensor in saved[0].items():
        part, _, name = key.partition("/")
        parts[part][name] = tensor
    training.model.load_state_dict(parts["model"])
    training.scored.load_state_dict(parts["scored"] or parts["model"])
    training.best, training.curve = parts["best"], saved[1]["curve"]
    if loss_scale := saved[1].get("loss_scale"):  # Only a training in float16 has one.
        training.scaler.load_state_dict(loss_scale)
    # A fused optimiser pairs elements by their place in memory, so its state needs each weight's own layout.
    weights = [weight for group in training.optimizer.param_groups for weight in group["params"]]
    state = {
        index: {name: torch.empty_like(weight).copy_(t) if t.shape == weight.shape else t for name, t in own.items()}
        for index, weight in enumerate(weights)
        if (own := parts.get(str(index)))
    }
    training.optimizer.load_state_dict(training.optimizer.state_dict() | {"state": state})
