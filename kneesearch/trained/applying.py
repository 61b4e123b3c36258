"""`predict`: a model on files that have no labels."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from kneesearch.data.folders import walk
from kneesearch.data.images import decode
from kneesearch.data.knee_file import POSITION, read_knee_file
from kneesearch.data.scan import in_threads
from kneesearch.data.sources import local_path
from kneesearch.errors import InputError
from kneesearch.progress import Progress
from kneesearch.stats.unlike_sets import is_unlike_set
from kneesearch.storage.files import atomic
from kneesearch.storage.ownership import check_replaceable, marked_with
from kneesearch.storage.tables import SUFFIXES
from kneesearch.trained.locating import Located
from kneesearch.trained.model import Model
from kneesearch.trained.screening import Screening
from kneesearch.words import counted

PICTURE_MARK = "Written by kneesearch predict"


def find_images(sources: list[str]) -> dict[str, Path]:
    """By name: a file's as it was given, and that of a file in a lone folder relative to that folder."""
    by_name = {}
    for source in sources:
        path = local_path(source, "images")
        if path.suffix.lower() in SUFFIXES and path.is_file():
            raise InputError(f"{source}: name images or their folder, not a sheet")
        if path.is_file():
            by_name[source] = path
        elif names := walk(path)[0]:
            by_name |= {f"{source.rstrip('/')}/{name}" if sources[1:] else name: path / name for name in names}
        else:
            raise InputError(f"{source} holds no PNG, JPEG, TIFF, BMP or DICOM images")
    return by_name


class NewImages:
    """Goes through the images that a model can use, and notes why it cannot use the others."""

    def __init__(self, model: Model, sources: list[str], knees: Path | None, progress: Progress):
        if knees and not model.framing:
            raise InputError("--knees: this model looks for no knee, and takes each image as it is.")
        self.files, self.locator, self.progress = find_images(sources), model.locator, progress
        self.given = read_knee_file(str(knees) if knees else None, self.files)
        self.errors: dict[str, str] = {}
        self.has_read = False
        """Whether an image could be read. One without a knee is a result, and no bad input."""

    def _locate(self, name: str) -> Located | str:
        """Or why the file cannot be read."""
        try:
            decoded = decode(self.files[name])
        except ValueError as error:
            return str(error)
        if decoded.pixels.min() == decoded.pixels.max():
            return "it is blank"
        return self.locator.of_decoded(decoded, self.files[name].stem, given=self.given.get(name))

    def __iter__(self) -> Iterator[tuple[str, Located]]:
        images = self.progress.track("Reading images", in_threads(self._locate, self.files), len(self.files))
        for name, image in zip(self.files, images, strict=True):
            if isinstance(image, str):
                self.errors[name] = image
                continue
            self.has_read = True
            if image.error:
                self.errors[name] = image.error
            else:
                yield name, image
        for name, reason in self.errors.items():
            if not self.has_read:
                raise InputError(f"no image can be used. {name}: {reason}")
            self.progress.say(f"No answer for {name}: {reason}")


def check_table_path(path: Path) -> None:
    """An earlier table of `predict` may be replaced. A sweep's predictions or a manifest may not."""

    def is_predicted(path: Path) -> bool:
        with path.open("rb") as file:
            header = file.readline(2**16).strip()
        return header.startswith(b"image,") and b",prediction,p_" in header and header.endswith(b",error")

    check_replaceable([path], is_predicted)
    check_replaceable([picture_path(path)], marked_with(PICTURE_MARK.encode()))


def picture_path(table: Path) -> Path:
    return table.parent / f"{table.stem}.side-by-side.png"


def show_unlike_images(model: Model, screening: Screening, table: Path) -> str:
    """If there are any, draw them beside training images. Returns what the user should know of them."""
    path = picture_path(table)
    path.unlink(missing_ok=True)
    if not model.likeness:
        return (
            "This model cannot tell whether the images are like its training images. It was trained by "
            "kneesearch 0.1.0, or on very few patients."
        )
    if not (unlike := int(screening.unlike.sum())):
        return ""
    from kneesearch.report.unlike_images import side_by_side  # Matplotlib takes a second to load.

    with atomic(path) as scratch:
        figure = side_by_side(*screening.beside(model.likeness)).figure
        figure.savefig(scratch, format="png", dpi=150, metadata={"Software": PICTURE_MARK})
    knees, outcome = len(screening.unlike), "Such a knee gets no prediction."
    if is_unlike_set(unlike, knees):
        outcome = "This is too many for chance, so no knee of this set gets a prediction."
    return (
        f"Warning: {unlike:,} of {counted(knees, 'knee')} {'is' if unlike == 1 else 'are'} unlike the training "
        f"images. {outcome} The model's answers are in the column 'doubtful_prediction'. {path} shows training "
        "images and new images side by side."
    )


def predict_files(model: Model, images: NewImages, screening: Screening) -> pd.DataFrame:
    """A row for each knee. An image that cannot be used keeps a row, with the reason in `error`."""
    table = model.table((image for _, image in images), screening)
    used = [name for name in images.files if name not in images.errors]
    table["image"] = pd.Series([used[number] for number in table.pop("image_number")], dtype=object)
    table = pd.DataFrame({"image": list(images.files)}, dtype=object).merge(table, how="left")
    table = table.assign(error=table.image.map(images.errors)).astype(dict.fromkeys(POSITION, "Int64"))
    return table if model.framing else table.drop(columns=["side", *POSITION])
