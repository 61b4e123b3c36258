"""Baselines from torchvision: any of its classification models by name."""

import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torchvision import models

from kneesearch.errors import InputError, suggest
from kneesearch.models.classifier import grey
from kneesearch.spec.families import TorchvisionOptions

WITH_AUXILIARY_HEADS = ("googlenet", "inception_v3")


def starting_weights(options: TorchvisionOptions) -> dict[str, Tensor]:
    if options.weights:
        if not Path(options.weights).is_file():
            raise InputError(f"model.weights: there is no file {options.weights}")
        return torch.load(options.weights, "cpu", weights_only=True)
    try:
        return models.get_model_weights(options.name).DEFAULT.get_state_dict(progress=False, check_hash=True)
    except OSError as error:
        raise InputError(
            f"model.pretrained: could not fetch torchvision's weights for {options.name} ({error}). "
            "Download them elsewhere and name that file in model.weights."
        ) from error


class Torchvision(nn.Module):
    """It has no Grad-CAM, since torchvision's models share no call for their feature map."""

    def __init__(self, options: TorchvisionOptions, num_classes: int, image_size: tuple[int, int]):
        super().__init__()
        if options.name not in (known := models.list_models(models)):
            raise InputError(
                f"model.name: torchvision has no model '{options.name}'. {suggest(options.name, known):.200}"
            )
        arguments: dict[str, Any] = {"num_classes": num_classes}
        if options.name in WITH_AUXILIARY_HEADS:
            arguments |= {"aux_logits": False, "init_weights": True}
        self.net = models.get_model(options.name, **arguments)
        if options.pretrained or options.weights:
            self._start_from(starting_weights(options), options.name)

    def _start_from(self, weights: dict[str, Tensor], name: str) -> None:
        """All but the last layer, whose classes are others."""
        own = self.net.state_dict()
        # DenseNet's published files write `norm.1` where its modules are called `norm1`.
        weights = {key if key in own else re.sub(r"\.(?=\d\.\w+$)", "", key): value for key, value in weights.items()}
        fitting = {key: value for key, value in weights.items() if key in own and value.shape == own[key].shape}
        if len([key for key, _ in self.net.named_parameters() if key not in fitting]) > 2:
            raise InputError(f"model.weights: these are not the weights of torchvision's {name}")
        self.net.load_state_dict(fitting, strict=False)

    def forward(self, images: Tensor) -> Tensor:
        return self.net(grey(images).expand(-1, 3, -1, -1))
