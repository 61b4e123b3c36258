"""Finding a finished sweep's own data again, from what the sweep stored and not by a new audit."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from kneesearch.data.audit import Audit
from kneesearch.data.dataset import Dataset, load_dataset
from kneesearch.data.folders import walk
from kneesearch.data.images import pixel_digest, read_image
from kneesearch.data.listing import Listing
from kneesearch.data.phantoms import MARKER
from kneesearch.data.regions import WHOLE
from kneesearch.data.scan import image_threads
from kneesearch.data.sources import local_path
from kneesearch.data.split import fold_rows
from kneesearch.errors import InputError
from kneesearch.planning.validation_sets import with_usable_validation
from kneesearch.progress import Progress
from kneesearch.spec.data import Data
from kneesearch.storage.tables import SUFFIXES, read_own_csv
from kneesearch.trained.catalogue import Catalogue, Finished

SPLIT_COLUMNS = ["image", "patient", "label", "split"]


def stored_split(sweep: Finished) -> pd.DataFrame | None:
    """The sweep's split.csv, or None if it is gone or no longer has the form in which it was written."""
    try:
        table = read_own_csv(sweep.path("split.csv"))
    except (OSError, ValueError):
        return None
    if list(table) != SPLIT_COLUMNS or table.empty:
        return None
    whole = table.label.isin(sweep.catalogue.classes) & table.split.str.fullmatch(r"train|val|test|fold\d+")
    return table if whole.all() else None


def root_of(images: pd.Series, source: Path) -> Path | None:
    """The folder from which these names lead to files: the data's own, or that of a manifest within it."""
    top = source.parent if source.is_file() else source
    homes = {(top / name).parent for name in walk(top)[1] if name.lower().endswith(SUFFIXES)}
    return next((root for root in [top, *sorted(homes)] if all((root / name).is_file() for name in images)), None)


def rebuild(table: pd.DataFrame, root: Path, catalogue: Catalogue, progress: Progress) -> Dataset:
    """Its `audit` holds the images that the sweep used, and none of the findings."""

    def examine(image: str) -> tuple[str, bool]:
        pixels = read_image(root / image)
        return pixel_digest(pixels), catalogue.polarity.is_negative(pixels)

    with image_threads() as pool:
        facts = list(progress.track("Reading the sweep's images", pool.map(examine, table.image), len(table)))
    table = table.join(pd.DataFrame(facts, columns=["pixels", "negative"]))
    table = table.assign(file=table.image, regions=[(WHOLE,)] * len(table), group=table.patient, excluded="")
    table = table.sort_values(["pixels", "image"], ignore_index=True)
    data = catalogue.spec.data
    listing = Listing(root, table, {}, catalogue.classes, catalogue.ordered, (root / MARKER).exists())
    audit = Audit(listing, table, data.warped_copies, catalogue.polarity)
    return Dataset(audit, table, fold_rows(table, data.seed), data.image_size)


def candidates(sweep: Finished, data: Data, needs_sides: bool, progress: Progress) -> Iterator[Dataset]:
    """split.csv holds neither the knees' positions nor their sides, so a sweep that needs them is audited again."""
    framing = sweep.catalogue.framing
    table = None if needs_sides or (framing and framing.images == "films") else stored_split(sweep)
    if table is not None and (root := root_of(table.image, local_path(data.path))):
        yield rebuild(table, root, sweep.catalogue, progress)
    yield load_dataset(data, progress, sweep.catalogue.spec.report.subgroups)  # split.csv was edited, or files renamed.


def load_sweep_data(
    sweep: Finished, moved_to: str | None, option: str, progress: Progress, *, needs_sides: bool = False
) -> Dataset:
    """The very data that the sweep used. `option` is how the user can say where it is now."""
    catalogue = sweep.catalogue
    data = catalogue.spec.data.model_copy(update={"path": moved_to or catalogue.spec.data.path})
    data = data if catalogue.framing else data.without_default_cropping()
    try:
        for candidate in candidates(sweep, data, needs_sides, progress):
            dataset = with_usable_validation(candidate, data.seed) if catalogue.analysis.method > 1 else candidate
            if dataset.fingerprint == catalogue.fingerprint:
                return dataset
    except InputError as error:
        raise InputError(
            f"the sweep's own data is needed. If it has moved, give its place with {option}. {error}"
        ) from None
    raise InputError(
        f"{data.path} does not hold the images, labels and split that the sweep used. Give their place with {option}. "
        "If you have edited the sweep's split.csv or its file of knees, put it back as it was."
    )
