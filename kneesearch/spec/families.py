"""The options of each model family. They live apart from the models so that a spec loads without torch."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from kneesearch.errors import suggest
from kneesearch.spec.base import Section, Share


class ModelOptions(Section):
    factory: ClassVar[str]
    """Import path of the class that takes these options."""
    components: ClassVar[tuple[str, ...]] = ()
    """The options that switch a part off, in the order of the paper's ladder."""
    head: ClassVar[str | None] = None
    """The component that is fitted after training. Its own options begin with its name."""
    widths_to_scale: ClassVar[tuple[str, ...]] = ()
    """The options that a control of the same parameter count is widened by."""


class SETransformerOptions(ModelOptions):
    factory = "kneesearch.models.se_transformer:SETransformer"
    components = ("se", "transformer", "bilstm", "bigru")
    widths_to_scale = ("stem_widths", "width", "feedforward", "recurrent_units", "dense_units")

    se: bool = True
    transformer: bool = True
    bilstm: bool = True
    bigru: bool = True
    stem_widths: tuple[PositiveInt, PositiveInt] = (64, 128)
    width: PositiveInt = 256
    projection_stride: Literal[1, 2] = 1
    se_ratio: PositiveInt = 8
    token_grid: PositiveInt | None = None
    """Tokens across the image. Left out: one for every 16 pixels."""
    position_encoding: Literal["sinusoidal", "learned", "none"] = "sinusoidal"
    depth: PositiveInt = 1
    heads: PositiveInt = 4
    feedforward: PositiveInt = 512
    recurrent_units: PositiveInt = 64
    dense_units: PositiveInt = 128
    dropout: Share = 0.5

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self


class PretrainedOptions(ModelOptions):
    name: str
    """The timm name of the architecture and its weights."""
    pretrained: bool = False
    """Start from timm's weights, fetched once from the Hugging Face hub."""
    weights: str | None = None
    """Start from this local file of timm weights instead."""


class SwinONetsOptions(PretrainedOptions):
    factory = "kneesearch.models.swin_o_nets:SwinONets"
    components = ("mhcsa", "fusion", "feln")
    head = "feln"
    widths_to_scale = ("width", "head_width")

    mhcsa: bool = True
    fusion: bool = True
    feln: bool = True
    name: str = "swin_tiny_patch4_window7_224.ms_in1k"
    attention: Literal["dual", "replace"] = "dual"
    """Whether channel attention stands beside spatial attention or takes its place."""
    width: PositiveInt = 96
    depths: Annotated[tuple[PositiveInt, ...], Field(min_length=2, max_length=4)] = (2, 2, 6, 2)
    head_width: PositiveInt = 32
    window: Annotated[int, Field(ge=2)] = 7
    drop_path: Share = 0.1
    feln_hidden: PositiveInt = 2048
    feln_kernel: Literal["none", "rbf"] = "none"

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.head_width:
            raise ValueError(f"width ({self.width}) must be a multiple of head_width ({self.head_width})")
        return self


class TimmOptions(PretrainedOptions):
    factory = "kneesearch.models.timm_models:Timm"

    name: str = "resnet18.tv_in1k"
    dropout: Share = 0.0
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Further keywords for `timm.create_model`."""


class ResNetCBAMOptions(TimmOptions):
    factory = "kneesearch.models.timm_models:ResNetCBAM"
    components = ("cbam",)

    cbam: bool = True


class TorchvisionOptions(ModelOptions):
    factory = "kneesearch.models.torchvision_models:Torchvision"

    name: str = "resnet18"
    """One of torchvision's classification models."""
    pretrained: bool = False
    """Start from torchvision's default weights, which it fetches once."""
    weights: str | None = None
    """Start from this local file of its weights instead."""


class CNNOptions(ModelOptions):
    factory = "kneesearch.models.cnn:CNN"
    widths_to_scale = ("widths",)

    widths: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (32, 64, 128, 256)
    dropout: Share = 0.2


FAMILIES: dict[str, type[ModelOptions]] = {
    "se_transformer": SETransformerOptions,
    "swin_o_nets": SwinONetsOptions,
    "timm": TimmOptions,
    "resnet_cbam": ResNetCBAMOptions,
    "torchvision": TorchvisionOptions,
    "cnn": CNNOptions,
}


def head_keys(family: str) -> list[str]:
    """The dotted keys of a family's fitted head: first its switch, then its options."""
    options = FAMILIES.get(family, ModelOptions)
    if not options.head:
        return []
    return [
        f"model.{key}" for key in (options.head, *(k for k in options.model_fields if k.startswith(f"{options.head}_")))
    ]


def resolve_model(model: dict[str, Any]) -> dict[str, Any]:
    """Validate a `model` section and fill in its family's defaults. A plug-in's options pass unchanged."""
    options = dict(model)
    family = options.pop("family", None)
    if not isinstance(family, str):
        raise ValueError(f"'family' is required. Choose from: {', '.join(FAMILIES)}, or 'module:Class'.")
    if ":" in family:
        return model
    if family not in FAMILIES:
        raise ValueError(
            f"unknown family '{family}'. {suggest(family, FAMILIES)} Name your own model as 'module:Class'."
        )
    return {"family": family, **FAMILIES[family].model_validate(options).model_dump(mode="json")}
