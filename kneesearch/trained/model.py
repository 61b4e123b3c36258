"""Trained runs, ready for new images."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from kneesearch.data.framing import Framing
from kneesearch.data.images import Image
from kneesearch.data.polarity import Polarity
from kneesearch.data.preprocess import input_shape, prepare
from kneesearch.data.regions import WHOLE, mean_by_case
from kneesearch.data.scan import batches
from kneesearch.errors import InputError
from kneesearch.models import build
from kneesearch.models.classifier import fitted_heads
from kneesearch.spec.settings import Augment, Preprocess, Settings
from kneesearch.stats.decision import DecisionRule
from kneesearch.storage.files import read_json, write_json
from kneesearch.trained.catalogue import Cell, Finished, key_of
from kneesearch.trained.locating import Located, Locator
from kneesearch.trained.screening import Screening, warnings_for
from kneesearch.training import checkpoints, likeness
from kneesearch.training.batches import to_scoring_input
from kneesearch.training.device import find_device, scoring
from kneesearch.training.jobs import WEIGHTS, head_file
from kneesearch.training.likeness import Likeness, describe
from kneesearch.training.predict import Answer

FORMAT = 2
DESCRIPTION = "model.json"
BATCH = 32
WARNING_COLUMNS = ["warning", "doubtful_prediction"]
KNEE_COLUMNS = {"image_number": int, "side": object, "x": float, "y": float, "size": float, "error": object}
Descriptions = dict[tuple[Preprocess, Augment], np.ndarray]
"""Of one batch of images, for each way in which a run sees them."""


@dataclass(frozen=True)
class Member:
    settings: Settings
    class_counts: list[int]
    weights: Path
    heads: Path
    """The folder with the files of its fitted heads and its `likeness`."""
    prefix: str = ""
    """Of those files' names. An exported model keeps the files of all members in one folder."""

    def head(self, name: str) -> Path:
        return self.heads / f"{self.prefix}{head_file(name)}"

    @cached_property
    def likeness(self) -> Likeness | None:
        """A run of kneesearch 0.1.0 has none, and neither has a run with very few patients."""
        return Likeness.load(self.heads / f"{self.prefix}{likeness.FILE}")


@dataclass(frozen=True)
class Preparation:
    """From a radiograph to the bytes that a network takes."""

    image_size: int
    steps: Preprocess
    polarity: Polarity

    @property
    def shape(self) -> tuple[int, int]:
        return input_shape(self.image_size, self.steps)

    def __call__(self, image: Located) -> np.ndarray:
        """(regions, height, width)."""
        negative = self.polarity.is_negative(image.pixels)
        return np.stack([prepare(image.pixels, self.image_size, self.steps, negative, each) for each in image.regions])


@dataclass(frozen=True)
class Model:
    """One run, or several whose probabilities are averaged. It prepares images as the sweep did.

    Example:
        >>> kneesearch.load_model("sweeps/demo").predict(["knee.png"])  # doctest: +SKIP
    """

    variant: str
    classes: list[str]
    image_size: int
    polarity: Polarity
    members: list[Member]
    rule: DecisionRule | None = None
    """Fitted to the members' mean on validation data. Without one, the largest probability decides."""
    framing: Framing | None = None
    """How it finds and crops knees. Without one, it answers for each image as it is."""

    @classmethod
    def of(cls, sweep: Finished, cells: list[Cell]) -> Self:
        members = []
        for folder, record in (sweep.run(name) for cell in cells for name in cell.records):
            weights = sweep.path(f"records/trainings/{record['training']}") / WEIGHTS
            settings = Settings.stored(record["settings"])
            if ":" not in settings.model["family"] and "pretrained" in settings.model:
                settings = settings.edit({"model.pretrained": False, "model.weights": None})
            members.append(Member(settings, record["class_counts"], weights, folder))
        catalogue = sweep.catalogue
        return cls(
            cells[0].variant,
            catalogue.classes,
            catalogue.spec.data.image_size,
            catalogue.polarity,
            members,
            catalogue.rules.get(key_of(cells)),
            catalogue.framing,
        )

    @property
    def locator(self) -> Locator:
        return Locator(self.framing, any(member.settings.preprocess.mirror_left for member in self.members))

    def preparation(self, member: Member) -> Preparation:
        return Preparation(self.image_size, member.settings.preprocess, self.polarity)

    def network(self, member: Member) -> Answer:
        """On the CPU. It maps prepared images to probabilities."""
        shape = self.preparation(member).shape
        model: Any = build(num_classes=len(self.classes), image_size=shape, **member.settings.model)
        files = {member.weights: model.load_state_dict}
        files |= {member.head(name): head.restore for name, head in fitted_heads(model).items()}
        for path, restore in files.items():
            if (saved := checkpoints.load(path)) is None:
                raise InputError(f"{path} is missing or damaged. Use `kneesearch retrain` to train it again.")
            restore(saved[0])
        return Answer(model, member.settings, member.class_counts).eval()

    @cached_property
    def device(self) -> torch.device:
        return find_device(gpu=True)

    @cached_property
    def networks(self) -> list[Answer]:
        layout: dict[str, Any] = {"memory_format": torch.channels_last}
        return [self.network(member).to(self.device, **layout) for member in self.members]

    def inputs(self, images: list[Located]) -> list[torch.Tensor]:
        """For each member, the batch of all regions of these images."""
        by_steps = {member.settings.preprocess: self.preparation(member) for member in self.members}
        made = {steps: torch.tensor(np.concatenate(list(map(each, images)))) for steps, each in by_steps.items()}
        return [made[member.settings.preprocess].to(self.device) for member in self.members]

    def mean_of_members(self, inputs: Iterable[torch.Tensor]) -> np.ndarray:
        """The probabilities before calibration, from each member's prepared batch."""
        with scoring(self.device):
            answers = [network(x.to(self.device)) for network, x in zip(self.networks, inputs, strict=True)]
        return torch.stack(answers).mean(0).cpu().numpy()

    @property
    def likeness(self) -> Likeness | None:
        """The first member's, whose pictures are shown. None unless every member can tell unlike images."""
        return self.members[0].likeness if all(member.likeness for member in self.members) else None

    def unlike(self, inputs: Sequence[torch.Tensor], described: Descriptions | None = None) -> np.ndarray:
        """Whether each picture is unlike the training pictures, by the members' mean. False if they cannot tell.

        Models that get the same batch can share `described`, which this fills.
        """
        described = {} if described is None else described
        total = np.zeros(len(inputs[0]))
        for member, x in zip(self.members, inputs, strict=True):
            if member.likeness and self.likeness:
                if (steps := (member.settings.preprocess, member.settings.augment)) not in described:
                    described[steps] = describe(to_scoring_input(x, member.settings))
                total += member.likeness.unlikeness(described[steps])
        return total > len(self.members)

    def calibrate(self, probabilities: np.ndarray) -> np.ndarray:
        return self.rule.calibrate(probabilities).astype(np.float32) if self.rule else probabilities

    def answer(self, inputs: Iterable[torch.Tensor]) -> np.ndarray:
        return self.calibrate(self.mean_of_members(inputs))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The index of each image's predicted class. It need not be the class with the largest probability."""
        return self.rule.decide(probabilities) if self.rule else probabilities.argmax(1)

    def probabilities(self, images: Iterable[Image], sides: Sequence[str] | None = None) -> np.ndarray:
        """(images, classes). A film of both knees counts as one case, as in a sweep with one label for each film.

        It takes what `predict` takes, but raises an `InputError` for an image without a knee.
        """
        parts = [np.empty((0, len(self.classes)), np.float32)]
        for batch in batches(self.locator.all_with_knees(images, sides), BATCH):
            cases = np.repeat(np.arange(len(batch)), [len(image.regions) for image in batch])
            parts.append(self.calibrate(mean_by_case(self.mean_of_members(self.inputs(batch)), cases)))
        return np.concatenate(parts)

    def predict(self, images: Image | Iterable[Image], sides: Sequence[str] | None = None) -> pd.DataFrame:
        """A row for each knee, with its class as `prediction` and a column `p_<class>` for each class.

        If a knee or the whole set is unlike the training images, its `warning` says so. Its class is then given as
        `doubtful_prediction`, and its `prediction` is empty.

        A model that finds knees also gives `image_number` (from 0), the knee's `side`, `x`, `y` and `size`, and
        `error`. An image without a knee has one row, with an error and no prediction.

        Args:
            images: paths, files' contents, or 2-D arrays of bytes.
            sides: for each image, `left`, `right` or nothing. It is used for an image that shows one knee.
        """
        single = isinstance(images, str | os.PathLike | bytes) or getattr(images, "ndim", 0) == 2
        listed: Any = [images] if single else images
        if self.framing:
            return self.table(self.locator.each(listed, sides))
        return self.table(self.locator.all_with_knees(listed, sides)).drop(columns=list(KNEE_COLUMNS))

    def table(self, images: Iterable[Located], screening: Screening | None = None) -> pd.DataFrame:
        """The table of `predict`, with all of its columns. An empty `screening` gets to see each picture."""
        screening = screening or Screening()
        rows: list[tuple[Any, ...]] = []
        parts = [np.empty((0, len(self.classes)), np.float32)]
        for batch in batches(enumerate(images), BATCH):
            for number, image in batch:
                for region in image.regions or [WHOLE]:
                    place = (region.knee.x, region.knee.y, region.knee.size) if region.knee else (np.nan,) * 3
                    rows.append((number, region.side, *place, image.error))
            if usable := [image for _, image in batch if image.regions]:
                parts.append(self.answer(inputs := self.inputs(usable)))
                screening.add(inputs[0], self.unlike(inputs))
        knees, chances = pd.DataFrame(rows, columns=list(KNEE_COLUMNS)).astype(KNEE_COLUMNS), np.concatenate(parts)
        answers = pd.DataFrame(chances, knees.index[knees.error == ""], [f"p_{name}" for name in self.classes])
        called = np.array(self.classes, dtype=object)[self.decide(chances)]
        warnings = warnings_for(screening.unlike)
        answers.insert(0, "prediction", np.where(warnings == "", called, ""))
        if self.likeness:
            answers[WARNING_COLUMNS] = np.column_stack([warnings, np.where(warnings == "", "", called)])
        return answers.reindex(knees.index).fillna(dict.fromkeys(["prediction", *WARNING_COLUMNS], "")).join(knees)

    def description(self) -> dict[str, Any]:
        """All but the weights. It names no file, patient or folder."""
        members = [
            {"settings": member.settings.model_dump(mode="json"), "class_counts": member.class_counts}
            for member in self.members
        ]
        own = {"variant": self.variant, "classes": self.classes, "image_size": self.image_size}
        return {
            "format": FORMAT,
            **own,
            "polarity": asdict(self.polarity),
            "members": members,
            "rule": self.rule and self.rule.model_dump(),
            "framing": self.framing and asdict(self.framing),
        }

    def save(self, folder: Path) -> None:
        write_json(folder / DESCRIPTION, self.description())
        for index, member in enumerate(self.members):
            for path in (member.weights, *member.heads.glob(member.head("*").name)):
                if saved := checkpoints.load(path):
                    checkpoints.save(folder / f"{index}-{path.name.removeprefix(member.prefix)}", saved[0])
            if member.likeness:
                member.likeness.without_examples().save(folder / f"{index}-{likeness.FILE}")

    @classmethod
    def from_description(cls, described: dict[str, Any], folder: Path) -> Self:
        if described["format"] > FORMAT:
            raise InputError("this model was exported by a newer version of kneesearch. Upgrade it.")
        members = [
            Member(Settings.stored(each["settings"]), each["class_counts"], folder / f"{i}-{WEIGHTS}", folder, f"{i}-")
            for i, each in enumerate(described["members"])
        ]
        rule = DecisionRule(**described["rule"]) if described.get("rule") else None
        polarity = Polarity(**described["polarity"])
        framing = Framing(**described["framing"]) if described.get("framing") else None
        return cls(
            described["variant"], described["classes"], described["image_size"], polarity, members, rule, framing
        )

    @classmethod
    def saved_in(cls, folder: Path) -> Self:
        return cls.from_description(read_json(folder / DESCRIPTION), folder)


def load_model(
    out: str | os.PathLike[str], variant: str | None = None, seed: int | None = None, *, find_knees: bool = True
) -> Model:
    """A model from a sweep folder or its s3:// prefix.

    Args:
        variant: left out, the one that is best on validation data.
        seed: left out, the mean over all seeds. With cross-validation, the mean is over the folds too.
        find_knees: off, the model looks for no knee, and answers for each image as it is. For your own crops.
    """
    sweep = Finished.at(out)
    model = Model.of(sweep, sweep.catalogue.select(variant, seed))
    return model if find_knees else replace(model, framing=None)
