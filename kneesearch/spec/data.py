"""The spec's `data` section: where the images are, and how they are read and split."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from kneesearch.spec.base import Section, Seed, distinct, listed, lower

MOST_FOLDS = 20
FILE_KEYS = ("path", "split", "corrections", "knees")
"""The keys whose values may name a file."""


class Shares(Section):
    train: PositiveFloat = 0.7
    val: PositiveFloat = 0.1
    test: PositiveFloat = 0.2

    @model_validator(mode="after")
    def _add_up(self) -> Self:
        total = self.train + self.val + self.test
        if abs(total - 1) > 0.011 and abs(total - 100) > 1.1:
            raise ValueError(f"the shares add up to {total:g}, not to 1 or 100")
        return self


class Columns(Section):
    """The manifest's headers, where they are not recognised by themselves."""

    image: str | None = None
    label: str | None = None
    patient: str | None = None
    split: str | None = None
    side: str | None = None


class Data(Section):
    path: str
    """A folder, zip, manifest or s3:// prefix, or `phantoms:N` for N synthetic patients."""
    image_size: Annotated[int, Field(ge=32, le=2048)] = 224
    classes: dict[str, Annotated[list[str], listed]] | None = None
    """The classes from least to most severe: a list, or each class with the labels that it merges."""
    patient_pattern: str | None = None
    """A regular expression whose first group finds the patient in an image's path."""
    patients_in_names: bool = True
    """Look for patients in the names of files and folders, where nothing else gives them."""
    split: Shares | str | None = None
    """Shares for train, val and test, or the path of a split.csv. Either overrides split folders."""
    folds: int | str | None = None
    """The number of cross-validation folds, or a sheet's column of sites, each of which is left out once."""
    seed: Seed = 0
    columns: Columns = Columns()
    sheets: Annotated[list[str], listed] | None = None
    """The sheets to use, by their paths within the data folder. Left out: all that name its images."""
    where: dict[str, Annotated[list[str], listed]] = Field(default_factory=dict)
    """Use only the rows of a sheet that have these values, as in `{READPRJ: 15}`."""
    corrections: str | None = None
    """A file that overrules the audit's findings. `kneesearch audit --findings FILE` writes one to edit."""
    warped_copies: bool = True
    """Also search for rotated and cropped copies."""
    find_knees: bool | None = None
    """On, every image is cropped to its knees. Off, none is. Left out: whole films are, and crops stay as they are."""
    knees: str | None = None
    """A file that corrects the knees' positions. `kneesearch audit --knees FILE` writes one to edit."""
    right_knee_on: Annotated[Literal["left", "right"] | None, BeforeValidator(lower)] = None
    """Where a film of both knees shows the patient's right. Left out: as its DICOM header says, or on the left."""

    def without_default_cropping(self) -> Self:
        """For a sweep that began with whole images. It keeps them, unless knees are asked for."""
        return self.model_copy(update={"find_knees": False}) if self.find_knees is None and not self.knees else self

    @model_validator(mode="after")
    def _knees_need_finding(self) -> Self:
        if self.knees and self.find_knees is False:
            raise ValueError("knees gives the positions of knees, but find_knees is off. Remove one of them.")
        return self

    @field_validator("classes", mode="before")
    @classmethod
    def _list_of_classes(cls, value: Any) -> Any:
        if isinstance(value, list):
            return {name: [name] for name in distinct([str(item) for item in value])}
        return value

    @field_validator("split", mode="before")
    @classmethod
    def _shares(cls, value: Any) -> Any:
        if isinstance(value, str) and re.fullmatch(r"[\d.]+([/:][\d.]+)+", value):
            value = re.split("[/:]", value)
        if isinstance(value, list | tuple):
            if len(value) != 3:
                raise ValueError("give three shares, for train, val and test, as in [0.7, 0.1, 0.2]")
            value = dict(zip(Shares.model_fields, value, strict=True))
        return Shares.model_validate(value) if isinstance(value, dict) else value

    @field_validator("folds")
    @classmethod
    def _number_or_column(cls, folds: int | str | None) -> int | str | None:
        if isinstance(folds, str) and re.fullmatch(r"[-+]?[\d.]+", folds.strip()):
            folds = int(folds)
        if isinstance(folds, int) and not 2 <= folds <= MOST_FOLDS:
            raise ValueError(f"give 2 to {MOST_FOLDS} folds, or the name of a column of sites, not {folds}")
        return folds

    @field_validator("patient_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from None
        return pattern
