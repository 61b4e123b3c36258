"""Counting parameters, and widening a control until it has as many as the full model."""

import math
from bisect import bisect_left
from dataclasses import replace
from typing import Any

from kneesearch.data.preprocess import input_shape
from kneesearch.errors import InputError
from kneesearch.spec.designs import Design
from kneesearch.spec.families import FAMILIES
from kneesearch.spec.settings import Settings

FACTORS = [2 ** (step / 64) for step in range(-128, 321)]
MOST_MISMATCH = 0.1


def parameter_count(settings: Settings, num_classes: int, image_size: int) -> int:
    from kneesearch import models  # It loads torch, which most sweeps' drivers do without.

    options = dict(settings.model)
    if options["family"] in FAMILIES and "pretrained" in options:
        options |= {"pretrained": False, "weights": None}
    model = models.build(num_classes=num_classes, image_size=input_shape(image_size, settings.preprocess), **options)
    return sum(weight.numel() for weight in model.parameters())


def widened(settings: Settings, factor: float) -> Settings:
    """With each width times `factor`, and the number of attention heads as it was."""
    model = settings.model

    def scaled(width: int, multiple: int = 1) -> int:
        return multiple * max(1, round(width * factor / multiple))

    widths: dict[str, Any] = {key: model[key] for key in FAMILIES[model["family"]].widths_to_scale}
    widths = {key: list(map(scaled, each)) if isinstance(each, list) else scaled(each) for key, each in widths.items()}
    if "width" in widths:
        widths["width"] = scaled(model["width"], model.get("heads") or model["width"] // model["head_width"])
    return settings.edit({f"model.{key}": value for key, value in widths.items()})


def size_controls(design: Design, num_classes: int, image_size: int) -> None:
    """Give the design's controls their widths."""
    for name, variant in design.variants.items():
        if not variant.sized_as:
            continue
        if variant.settings.model.get("pretrained") or variant.settings.model.get("weights"):
            raise InputError(f"ablation.same_size_controls: '{name}' cannot be wider and keep its pretrained weights")
        target = parameter_count(design.variants[variant.sized_as].settings, num_classes, image_size)

        def log_ratio(factor: float, settings: Settings = variant.settings, target: int = target) -> float:
            return math.log(parameter_count(widened(settings, factor), num_classes, image_size) / target)

        above = bisect_left(FACTORS, 0.0, key=log_ratio)
        best = min(FACTORS[max(0, above - 1) : above + 1], key=lambda factor: abs(log_ratio(factor)))
        if abs(log_ratio(best)) > MOST_MISMATCH:
            raise InputError(
                f"ablation.same_size_controls: no width brings '{name}' near the {target:,} parameters of "
                f"'{variant.sized_as}'. Declare a model of your choice in ablation.baselines."
            )
        design.variants[name] = replace(variant, settings=widened(variant.settings, best))
