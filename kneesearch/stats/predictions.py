"""A table of predictions, checked and arranged so that runs can be paired image by image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kneesearch.errors import InputError, some
from kneesearch.stats.columns import NOT_GIVEN, encode, read_folds, read_labels, read_probabilities
from kneesearch.stats.result_types import PatientSource

KEYS = ("variant", "seed", "image", "patient", "label")
SOURCE = "source"
"""An optional column with the file that a row came from, for messages."""


@dataclass(frozen=True)
class Runs:
    seeds: list[str]
    probabilities: np.ndarray
    """(seeds, images, classes). Where only classes were given, the predicted class has 1 and the others 0."""
    predicted: np.ndarray
    """(seeds, images): the class index in the `prediction` column or, without it, of the largest probability."""


@dataclass(frozen=True)
class Predictions:
    classes: list[str]
    ordered: bool
    images: pd.DataFrame
    """A row for each image: `image`, `patient`, `label` as an index, `fold`, and any subgroup columns."""
    variants: dict[str, Runs]
    validation: "Predictions | None" = None
    has_probabilities: bool = True
    patient_source: PatientSource = "column"
    imported: bool = False
    """They were given to `compare`, so they may have a single seed, or other seeds for each variant."""
    notes: tuple[str, ...] = ()
    """What the reader of a report must know about how they were read."""

    @property
    def labels(self) -> np.ndarray:
        return self.images.label.to_numpy()

    @property
    def patients(self) -> np.ndarray:
        return pd.factorize(self.images.patient)[0]

    @property
    def folds(self) -> int:
        return int(self.images.fold.nunique())

    def subset(self, rows: np.ndarray) -> "Predictions":
        variants = {
            name: Runs(runs.seeds, runs.probabilities[:, rows], runs.predicted[:, rows])
            for name, runs in self.variants.items()
        }
        return replace(self, images=self.images[rows], variants=variants)


def place_of(table: pd.DataFrame, marked: np.ndarray) -> str:
    """Where the first of the marked rows stands."""
    row = int(marked.argmax())
    return f"{table[SOURCE].iloc[row]}: row {table.index[row]}" if SOURCE in table else f"row {table.index[row]}"


def arrange(
    table: pd.DataFrame, values: np.ndarray, extra: Sequence[str], within_fold: bool
) -> tuple[pd.DataFrame, dict[str, Runs]]:
    """Sort rows into (run, image) cells, and refuse a table that does not fill each cell exactly once."""
    coded = {name: encode(table[name], name == "seed") for name in ("variant", "seed", "image", "patient")}
    for name, (codes, texts) in coded.items():
        if "" in texts:
            raise InputError(f"{place_of(table, codes == texts.index(''))}: the {name} is empty")
    coded |= {name: encode(table[name]) for name in ("fold", *extra)}
    if "" in coded["fold"][1] and len(coded["fold"][1]) > 1 and not within_fold:
        raise InputError(
            f"{place_of(table, (table.fold == '').to_numpy())}: the fold is empty, but other rows have one"
        )
    (variant, variants), (seed, seeds), (image, names) = (coded[name] for name in KEYS[:3])
    # Sorted by name, the same table gives the same sums in any row order.
    cell = np.argsort(np.argsort(names))[image]
    if within_fold:  # One image validates several folds.
        cell = cell * len(coded["fold"][1]) + coded["fold"][0]
    _, first, cell = np.unique(cell, return_index=True, return_inverse=True)
    runs, run = np.unique(variant * len(seeds) + seed, return_inverse=True)

    def describe(run_index: int, cell_index: int) -> str:
        variant_index, seed_index = divmod(runs[run_index], len(seeds))
        return (
            f"variant '{variants[variant_index]}', seed {seeds[seed_index]}, image '{names[image[first[cell_index]]]}'"
        )

    if (doubled := pd.Series(run * len(first) + cell).duplicated().to_numpy()).any():
        row = doubled.argmax()
        message = f"{place_of(table, doubled)}: {describe(run[row], cell[row])} appears twice."
        if len(set(table.fold[(run == run[row]) & (cell == cell[row])])) > 1:
            message += (
                " In cross-validation, each image is tested in one fold only. If the model of every fold predicts the "
                'same test images, read the folds as seeds, with --column seed=fold or --names "{variant}_fold{seed}".'
            )
        raise InputError(message)
    if (short := np.bincount(run) < len(first)).any():
        lacking = np.setdiff1d(np.arange(len(first)), cell[run == short.argmax()])
        raise InputError(
            f"{describe(int(short.argmax()), lacking[0])} has no row. Every run must predict the same "
            f"{'validation' if within_fold else 'test'} images, but {len(runs) * len(first) - len(run):,} of "
            f"{len(runs) * len(first):,} predictions are missing. "
            f"The variants that were found are: {some(variants, 8)}."
        )
    labels = table.label.to_numpy()
    for name, codes in {"label": labels, **{n: coded[n][0] for n in ("patient", "fold", *extra)}}.items():
        if (other := codes != codes[first][cell]).any():
            row = other.argmax()
            raise InputError(
                f"{place_of(table, other)}: the image '{names[image[row]]}' has two different values for "
                f"'{name.removeprefix('by ')}'. The other value is in {place_of(table, cell == cell[row])}."
            )

    given = table.prediction.to_numpy()
    if (gap := (given == NOT_GIVEN) & (np.bincount(run, given != NOT_GIVEN) > 0)[run]).any():
        raise InputError(f"{place_of(table, gap)}: the prediction is empty, but other rows of its run have one")
    cube, predicted = np.empty((len(runs), len(first), values.shape[1])), np.empty((len(runs), len(first)), int)
    cube[run, cell], predicted[run, cell] = values, np.where(given == NOT_GIVEN, values.argmax(1), given)
    by_variant = {}
    for index, name in enumerate(variants):
        own = {seeds[code % len(seeds)]: at for at, code in enumerate(runs) if code // len(seeds) == index}
        in_order = sorted(own, key=lambda text: (len(text), text))
        rows = [own[text] for text in in_order]
        by_variant[name] = Runs(in_order, cube[rows], predicted[rows])
    columns = {name: np.array(texts, dtype=object)[codes[first]] for name, (codes, texts) in coded.items()}
    return pd.DataFrame(columns | {"label": labels[first]}).drop(columns=["variant", "seed"]), by_variant


def from_rows(
    rows: pd.DataFrame, values: np.ndarray, classes: list[str], ordered: bool, subgroups: Sequence[str] = ()
) -> Predictions:
    """From rows with `KEYS`, `prediction`, `fold` and `split`, whose classes are indices, and their probabilities."""
    rows = rows.assign(fold=read_folds(rows.fold))
    codes, texts = encode(rows.split)
    for code, text in enumerate(texts):
        if not text.lower().startswith(("val", "test")):
            raise InputError(f"{place_of(rows, codes == code)}: the split is '{text}', but must be test or val")
    held_out = np.array([text.lower().startswith("val") for text in texts])[codes]
    if held_out.all():
        raise InputError("the predictions are all for validation images. A comparison needs test images.")
    test = Predictions(classes, ordered, *arrange(rows[~held_out], values[~held_out], subgroups, False))
    if not held_out.any():
        return test
    images, variants = arrange(rows[held_out], values[held_out], [], True)
    return replace(test, validation=replace(test, images=images, variants=variants))


def own_rows(table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """What `from_rows` takes, from a table that kneesearch wrote."""
    classes = [name.removeprefix("p_") for name in table if name.startswith("p_")]
    rows = table.assign(
        label=read_labels(table.label, classes, classes),
        prediction=read_labels(table.prediction, classes, classes) if "prediction" in table else NOT_GIVEN,
        fold=table.get("fold", "0"),
        split=table.get("split", "test"),
    )
    return rows, read_probabilities(table, [f"p_{name}" for name in classes]), classes


def load_predictions(table: pd.DataFrame, ordered: bool) -> Predictions:
    """A sweep's own predictions. `ordered` says whether their p_ columns stand in order of severity."""
    return from_rows(*own_rows(table), ordered)


def load_validation(table: pd.DataFrame, ordered: bool) -> Predictions:
    """A sweep's validation predictions by themselves, before there is any test row."""
    rows, values, classes = own_rows(table)
    return Predictions(classes, ordered, *arrange(rows.assign(fold=read_folds(rows.fold)), values, [], True))
