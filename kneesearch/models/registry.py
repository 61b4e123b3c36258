"""Building a model from its family's name."""

from typing import Any

from torch import nn

from kneesearch.spec.families import FAMILIES, resolve_model
from kneesearch.spec.plugins import plug_in
from kneesearch.spec.validation import input_errors


def build(family: str, num_classes: int = 3, image_size: int | tuple[int, int] = 224, **options: Any) -> nn.Module:
    """Build a model that maps (N, 1 or 3, H, W) floats to class logits.

    All components are on unless switched off, as in `build("se_transformer", se=False)`. `image_size` is
    a side, or (height, width). A family given as 'module:name' is called with `num_classes`,
    `image_size=(height, width)` and the options.
    """
    size = (image_size, image_size) if isinstance(image_size, int) else image_size
    if ":" in family:
        return plug_in(family)(num_classes=num_classes, image_size=size, **options)
    with input_errors("model"):
        resolve_model({"family": family, **options})
    schema = FAMILIES[family]
    return plug_in(schema.factory)(schema(**options), num_classes, size)
