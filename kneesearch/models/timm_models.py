"""Baselines from timm: any of its models by name, and a ResNet with CBAM (Woo et al., 2018)."""

from pathlib import Path
from typing import Any

import timm
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from timm.layers.cbam import CbamModule
from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn

from kneesearch.errors import InputError, suggest
from kneesearch.models.classifier import Classifier, Parts, grey
from kneesearch.spec.families import PretrainedOptions, ResNetCBAMOptions, TimmOptions


def published(name: str) -> Any:
    """What timm knows of a model's weights, or None if it has none."""
    if not timm.is_model(name):
        raise InputError(f"model.name: timm has no model '{name}'. {suggest(name, timm.list_models()):.200}")
    try:
        return timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise InputError(f"model.name: {error}") from error


def weights_file(options: PretrainedOptions) -> str:
    """The local file to start from. The hub is asked only if the weights are not in its cache yet."""
    if options.weights:
        if not Path(options.weights).is_file():
            raise InputError(f"model.weights: there is no file {options.weights}")
        return options.weights
    config = published(options.name)
    if not (config and config.hf_hub_id):
        raise InputError(f"model.pretrained: timm has no weights for '{options.name}'. Set model.weights.")
    cached = try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
    try:
        return cached if isinstance(cached, str) else hf_hub_download(config.hf_hub_id, "model.safetensors")
    except Exception as error:  # The hub's client raises many kinds for a missing network.
        raise InputError(
            f"model.pretrained: could not fetch {config.hf_hub_id} ({type(error).__name__}). "
            "Download its model.safetensors elsewhere and name that file in model.weights."
        ) from error


def create(options: PretrainedOptions, **arguments: Any) -> Any:
    """A timm model for one-channel images."""
    published(options.name)
    if options.pretrained or options.weights:
        overlay = {"file": weights_file(options), "custom_load": False}
        arguments |= {"pretrained": True, "pretrained_cfg_overlay": overlay}
    return timm.create_model(options.name, in_chans=1, **arguments)


class Timm(Classifier):
    def __init__(self, options: TimmOptions, num_classes: int, image_size: tuple[int, int]):
        super().__init__()
        config = published(options.name)
        size = {"img_size": image_size} if config and config.fixed_input_size else {}
        self.net = create(options, num_classes=num_classes, drop_rate=options.dropout, **(size | options.arguments))
        # Some of timm's heads scale their start by the number of classes, which with few gives huge logits.
        if isinstance(head := self.net.get_classifier(), nn.Linear):
            nn.init.normal_(head.weight, std=0.01)
        self.matrix_bound = all(layer.groups == 1 for layer in self.net.modules() if isinstance(layer, nn.Conv2d))

    def feature_map(self, images: Tensor) -> Tensor:
        return self.net.forward_features(grey(images))

    def embed(self, features: Tensor) -> Tensor:
        """timm pools and classifies in one call, so the vector is the logits."""
        return self.net.forward_head(features)

    def classify(self, embedding: Tensor) -> Tensor:
        return embedding

    def as_grid(self, features: Tensor) -> Tensor:
        if features.ndim == 3:
            raise NotImplementedError("a class token's gradient does not reach the last layer's patches")
        return features.permute(0, 3, 1, 2) if getattr(self.net, "output_fmt", "") == "NHWC" else features


class ResNetCBAM(Timm):
    def __init__(self, options: ResNetCBAMOptions, num_classes: int, image_size: tuple[int, int]):
        part = Parts()
        super().__init__(options, num_classes, image_size)
        blocks = [block for block in self.net.modules() if isinstance(block, BasicBlock | Bottleneck)]
        if not blocks:
            raise InputError(f"model.name: resnet_cbam needs a ResNet, such as resnet34, not {options.name}")
        with part("cbam"):
            for block in blocks if options.cbam else []:
                last = block.conv3 if isinstance(block, Bottleneck) else block.conv2
                block.se = CbamModule(last.out_channels)
