"""Everything that decides how one model is trained. Variants and trials are edits of these settings."""

import copy
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from kneesearch.errors import suggest
from kneesearch.spec.base import Section, Share
from kneesearch.spec.families import FAMILIES, head_keys, resolve_model
from kneesearch.stats.names import check_metric

ImportPath = Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")]
PLUGGED = "plugins."
"""With an import path after it, the key that switches that function of `preprocess.plugins` or `augment.plugins`."""
Metric = Annotated[str, AfterValidator(check_metric)]


class Preprocess(Section):
    """Applied to every image, whatever its split."""

    invert_negatives: bool = True
    crop_knee: bool = True
    """Crop whole films to the joint. Images that are crops already stay as they are."""
    field_of_view: Annotated[float, Field(ge=0.25, le=4)] = 1.0
    """The width of that crop. 1 frames the knee as the KL set does, and 2 shows the shafts too."""
    standard_proportions: bool = True
    """Where a film was resized to another shape, give the knee in that crop its natural proportions again."""
    mirror_left: bool = False
    """Mirror left knees, so that they look like right knees."""
    hide_knee: bool = False
    """A control: cover each knee of a whole film with a black square."""
    joint_crop: bool = False
    """Keep the middle half of the rows. Only for centred images of one knee."""
    denoise: bool = False
    equalize: bool = False
    clahe: bool = False
    standard_tone: bool = True
    """Give every part of every image about the same brightness and contrast."""
    standard_sharpness: bool = True
    """Give fine and coarse detail the same proportions in every image."""
    letterbox: bool = True
    """Pad images that are not square. Off, they are squashed."""
    normalize: bool = True
    """Give each image a mean of 0 and a standard deviation of 1."""
    plugins: tuple[ImportPath, ...] = ()
    """Your own functions, each from a 2-D array of bytes at the model's size to another."""


class Augment(Section):
    """Applied to training images only."""

    rotation: bool = True
    flip: bool = True
    scale: bool = True
    translation: bool = True
    tone: bool = True
    """Make the image lighter or darker, by a gamma curve."""
    sharpness: bool = True
    """Blur or sharpen the image."""
    max_degrees: Annotated[float, Field(ge=0, le=180)] = 10.0
    max_scale: Share = 0.1
    max_shift: Share = 0.05
    plugins: tuple[ImportPath, ...] = ()
    """Your own functions, each from a batch and a `torch.Generator` to another batch."""


class Train(Section):
    epochs: PositiveInt = 30
    batch_size: Annotated[int, Field(ge=2)] = 32
    optimizer: Literal["adamw", "adam", "sgd"] = "adamw"
    lr: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.01
    momentum: Share = 0.9
    schedule: Literal["cosine", "step", "constant"] = "cosine"
    warmup: Share = 0.05
    """The share of all steps over which the learning rate rises."""
    clip_norm: PositiveFloat | None = None
    loss: Literal["cross_entropy", "ordinal"] = "cross_entropy"
    label_smoothing: Share = 0.0
    balance: Literal["none", "weights", "sampling"] = "none"
    patience: PositiveInt | None = None
    """Stop after this many epochs without a better validation score."""
    select: Metric | None = None
    """The validation metric that picks epochs and trials. Left out: `report.metric`."""
    weight_averaging: bool = False
    flip_averaging: bool = False
    prior_correction: Annotated[float, Field(ge=0, le=1)] = 0.0
    """Used only in sweep folders of version 0.1.0. The fitted decision rule has taken its place."""
    precision: Literal["auto", "float32"] = "auto"
    """`auto` trains in 16 bits where that is faster. Scoring is always in float32."""
    shuffle_labels: bool = False
    """A negative control: train on permuted labels."""
    patient_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Train on this share of the training patients. Each seed draws its own, and smaller shares lie within larger."""
    stream: NonNegativeInt = 0
    """A null control: another value gives other random numbers for the same seed."""


STEPS_ACROSS_SITES = {
    "preprocess": ("standard_proportions", "standard_tone", "standard_sharpness"),
    "augment": ("tone", "sharpness"),
}
"""These are on by default. kneesearch 0.1.0 did not have them, so they are off in all that it has stored."""


class Settings(Section):
    model: Annotated[dict[str, Any], AfterValidator(resolve_model)]
    preprocess: Preprocess = Preprocess()
    augment: Augment = Augment()
    train: Train = Train()

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> Self:
        """From a run's record or an exported model."""
        filled = {name: dict.fromkeys(steps, False) | values[name] for name, steps in STEPS_ACROSS_SITES.items()}
        return cls.model_validate({**values, **filled})

    def without_steps_across_sites(self) -> Self:
        sections = {name: dict.fromkeys(steps, False) for name, steps in STEPS_ACROSS_SITES.items()}
        return self.model_copy(
            update={name: getattr(self, name).model_copy(update=off) for name, off in sections.items()}
        )

    def edit(self, changes: Mapping[str, Any]) -> "Settings":
        """A validated copy with dotted keys changed. Another `model.family` starts from its own defaults."""
        values = self.model_dump(mode="json", include=set(Settings.model_fields))
        if changes.get("model.family", self.model["family"]) != self.model["family"]:
            values["model"] = {}
        for key, value in changes.items():
            if not key.startswith(PLUGGED):
                set_dotted(values, key, copy.deepcopy(value))
        for name, on in ((key.removeprefix(PLUGGED), on) for key, on in changes.items() if key.startswith(PLUGGED)):
            lists = [values[section]["plugins"] for section in ("preprocess", "augment")]
            if on and not any(name in listed for listed in lists):
                raise ValueError(f"list '{name}' in preprocess.plugins or augment.plugins")
            for listed in lists:
                listed[:] = [each for each in listed if on or each != name]
        return Settings.model_validate(values)

    def flat(self) -> dict[str, Any]:
        """Every setting under its dotted key."""
        values = self.model_dump(mode="json", include=set(Settings.model_fields))
        switched = {PLUGGED + name: True for name in (*self.preprocess.plugins, *self.augment.plugins)}
        return {f"{name}.{key}": value for name, section in values.items() for key, value in section.items()} | switched

    def plug_ins(self) -> list[str]:
        """The import paths of the user's own code."""
        return [name for name in (self.model["family"], *self.preprocess.plugins, *self.augment.plugins) if ":" in name]

    def after_training(self) -> dict[str, Any]:
        """The keys of what is added once training has ended, with the values that add nothing."""
        family = self.model["family"]
        head = {key: FAMILIES[family].model_fields[key.removeprefix("model.")].default for key in head_keys(family)}
        head |= dict.fromkeys(head_keys(family)[:1], False)
        return head | {"train.flip_averaging": False, "train.prior_correction": 0.0}

    def backbone(self) -> "Settings":
        """These settings without what is added after training. Equal backbones share one training."""
        return self.edit(self.after_training())


def set_dotted(values: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        if values.get(parent) is None:
            values[parent] = {}
        values = values[parent]
        if not isinstance(values, dict):
            raise ValueError(f"'{key}' cannot be set: '{parent}' has no keys")
    values[last] = value


# A component's key, and that key's values for off and on.
Switch = tuple[str, Any, Any]
PIPELINE_COMPONENTS: dict[str, Switch] = {
    **{
        name: (f"{section}.{name}", False, True)
        for section, schema in (("preprocess", Preprocess), ("augment", Augment))
        for name, field in schema.model_fields.items()  # type: ignore[attr-defined]
        if field.annotation is bool
    },
    "weight_averaging": ("train.weight_averaging", False, True),
    "flip_averaging": ("train.flip_averaging", False, True),
    "class_weights": ("train.balance", "none", "weights"),
    "balanced_sampling": ("train.balance", "none", "sampling"),
    "ordinal_loss": ("train.loss", "cross_entropy", "ordinal"),
}


def switches(family: str) -> dict[str, Switch]:
    """The components that kneesearch knows for a family."""
    own = FAMILIES[family].components if family in FAMILIES else ()
    return {name: (f"model.{name}", False, True) for name in own} | PIPELINE_COMPONENTS


def switch(component: str, family: str) -> Switch:
    """How to turn a component on and off. A plug-in model takes unknown names as boolean keywords."""
    known = switches(family)
    if ":" in component:
        return PLUGGED + component, False, True
    if component not in known and family in FAMILIES:
        raise ValueError(f"'{component}' is not a component of {family}. {suggest(component, known)}")
    return known.get(component, (f"model.{component}", False, True))
