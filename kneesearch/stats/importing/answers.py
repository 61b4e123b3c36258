"""The classes of users' tables, and each row's true class, predicted class and probabilities."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from kneesearch.errors import InputError, some
from kneesearch.stats.columns import NOT_GIVEN, read_labels, read_numbers, read_probabilities, respelled
from kneesearch.stats.importing.headers import Headers
from kneesearch.stats.severity import by_severity, label_key, match_scale, tidy

MOST_CLASSES = 100
PRINTED_TENSOR = r"^(?:tensor\(|\[)+([\d.]+)\]?(?:,.*)?[)\]]$"


@dataclass(frozen=True)
class Answers:
    """One table's rows. The classes are given as their positions in `classes`."""

    classes: list[str]
    labels: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None

    def in_classes(self, classes: list[str]) -> "Answers":
        """The same rows for the classes of all tables together, where `2` may be called `2Mild` or `Mild`."""
        by_key = {label_key(name): name for name in classes}
        meant = {name: by_key[label_key(name)] for name in self.classes if label_key(name) in by_key}
        if len(meant) < len(self.classes):
            meant = match_scale(self.classes, classes)
        if not meant or (self.probabilities is not None and len(meant) < len(classes)):
            raise InputError(f"its classes are {some(self.classes, 10)}, where {some(classes, 10)} were expected")
        positions = np.array([classes.index(meant[name]) for name in self.classes])
        predicted = np.where(self.predicted == NOT_GIVEN, NOT_GIVEN, positions[self.predicted])
        probabilities = None if self.probabilities is None else self.probabilities[:, positions.argsort()]
        return Answers(classes, positions[self.labels], predicted, probabilities)


def class_column(table: pd.DataFrame, headers: Headers, role: str) -> pd.Series:
    """A script that writes PyTorch's values without `.item()` leaves `tensor(2)` for 2."""
    return respelled(table[headers.roles[role]], partial(re.sub, PRINTED_TENSOR, r"\1")).rename(role)


def classes_in(labels: pd.Series, predicted: pd.Series | None, declared: Sequence[str]) -> list[str]:
    """The classes of a table that has no column for each. One that is only ever predicted must fit their scale."""
    classes = {label_key(text): tidy(text) for text in labels.cat.categories[::-1] if text}
    called = {} if predicted is None else {label_key(text): tidy(text) for text in predicted.cat.categories if text}
    both = called | classes
    if declared and set(both) <= {label_key(name) for name in declared}:
        return list(declared)
    if len(classes) > MOST_CLASSES:
        raise InputError(f"the label column has more than {MOST_CLASSES} values, so it does not hold classes")
    if others := [name for key, name in called.items() if key not in classes]:
        if any(re.fullmatch(r"-?\d*[.,]\d+(e[-+]?\d+)?", name) for name in others):
            raise InputError(
                f"the predictions include {some(others, 3)}, which are not classes. Round predicted grades. If they "
                "are probabilities of the second of two classes, say so with --column probability=NAME"
            )
        if not by_severity(both.values()) or len({name.isdecimal() for name in both}) > 1:
            raise InputError(
                f"the prediction '{others[0]}' is none of the true classes, which are "
                f"{some(sorted(classes.values()), 10)}. Write both columns in the same way, or list all classes "
                "with --classes."
            )
    return by_severity(both.values()) or sorted(both.values())


def from_one_probability(table: pd.DataFrame, headers: Headers, answers: Answers, ordered: bool) -> np.ndarray | None:
    """Two classes' probabilities from one column. None if that column is rather a confidence in the prediction."""
    classes, predicted = answers.classes, answers.predicted
    named = {label_key(name): header for name, header in headers.classes.items()}
    position = next((at for at, name in enumerate(classes) if label_key(name) in named), None)
    if len(classes) != 2 or (position is None and not (ordered and "probability" in headers.roles)):
        return None
    header = headers.roles["probability"] if position is None else named[label_key(classes[position])]
    chance = read_numbers(table[header])
    if (invalid := ~((chance >= 0) & (chance <= 1))).any():
        row = table[invalid].iloc[0]
        raise InputError(f"row {row.name}: the {header} is '{row[header]}', which is not a probability from 0 to 1")
    if position is None and chance.min() >= 0.5 and (predicted == 0).any():
        return None
    return np.column_stack([chance, 1 - chance] if position == 0 else [1 - chance, chance])


def read_answers(table: pd.DataFrame, headers: Headers, declared: Sequence[str]) -> Answers:
    """`declared` are the classes as the user listed them, if they did."""
    labels = class_column(table, headers, "label")
    called = class_column(table, headers, "prediction") if "prediction" in headers.roles else None
    has_each = len(headers.classes) > 1
    classes = list(headers.classes) if has_each else classes_in(labels, called, declared)
    predicted = np.full(len(table), NOT_GIVEN) if called is None else read_labels(called, classes, classes)
    answers = Answers(classes, read_labels(labels, classes, classes), predicted, None)
    if has_each:
        probabilities: np.ndarray | None = read_probabilities(table, list(headers.classes.values()))
    else:
        ordered = classes == list(declared) or bool(by_severity(classes))
        probabilities = from_one_probability(table, headers, answers, ordered)
    if probabilities is None and called is None:
        raise InputError(
            f"it has one column of probabilities for the classes {some(classes, 10)}. Give a column for each class, "
            f"named like prob_{classes[-1]}, or a column with the predicted class."
        )
    if probabilities is None and (predicted == NOT_GIVEN).any():
        raise InputError(f"row {table.index[predicted.argmin()]}: the prediction is empty")
    return Answers(classes, answers.labels, predicted, probabilities)


def common_classes(answers: list[Answers]) -> list[str]:
    """In the order of the first table that has probabilities."""
    for each in answers:
        if each.probabilities is not None:
            return each.classes
    longest = max((each.classes for each in answers), key=len)
    others = [name for each in answers if not match_scale(each.classes, longest) for name in each.classes]
    return list({label_key(name): name for name in [*longest, *others]}.values())
