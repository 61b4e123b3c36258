"""The file in which the user overrules the audit. An empty cell leaves the decision to the audit."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from kneesearch.data.polarity import Polarity
from kneesearch.errors import InputError
from kneesearch.stats.severity import label_key
from kneesearch.storage.tables import header_key, read_table, write_csv

DECISIONS = ["copies", "inverted", "use", "patient", "label"]
ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), "yes") | dict.fromkeys(("no", "n", "false", "0"), "no") | {"": ""}


def as_on_disk(names: pd.Series, images: pd.Series) -> list[str]:
    """Names from a table, as the files have them. Windows turns the slashes, and macOS spells accents apart."""
    on_disk = dict(zip(images.str.normalize("NFC"), images, strict=True))
    return [on_disk.get(name, name) for name in names.str.replace("\\", "/").str.normalize("NFC")]


def read_corrections(path: str | None, images: pd.Series) -> pd.DataFrame:
    """The `DECISIONS` for each of these images, indexed by image. Without a file they are all empty."""
    if path is None:
        return pd.DataFrame("", pd.Index(images), DECISIONS, dtype=object)

    def is_header(row: list[str]) -> bool:
        return "image" in (keys := set(map(header_key, row))) and bool(keys & set(DECISIONS))

    sheet = read_table(Path(path).expanduser(), is_header, f"image and one of {', '.join(DECISIONS)}")
    sheet = sheet.rename(columns=header_key).reindex(columns=["image", *DECISIONS], fill_value="")
    sheet["image"] = as_on_disk(sheet.image, images)
    for column in ("inverted", "use"):
        answers = sheet[column].map(label_key).map(ANSWERS)
        if answers.isna().any():
            line = answers.isna().idxmax()
            raise InputError(f"{path}, line {line}: {column} must be yes, no or empty, not '{sheet[column][line]}'")
        sheet[column] = answers
    sheet["copies"] = sheet.copies.map(label_key).replace(["n", "false", "none"], "no")
    sheet = sheet.drop_duplicates()
    for line, image in sheet.image[~sheet.image.isin(images)].items():
        raise InputError(
            f"{path}, line {line}: '{image}' is not in the data. Its images have names such as {images.iloc[0]}."
        )
    for line, image in sheet.image[sheet.image.duplicated()].items():
        raise InputError(f"{path}, line {line}: {image} is listed twice. Keep one line.")
    for line in sheet.index[sheet.copies == "yes"]:
        raise InputError(
            f"{path}, line {line}: in the column copies, write no, or a name that all copies of this image share"
        )
    return sheet.set_index("image").reindex(images, fill_value="")


def corrected_copies(pairs: list[list[str]], pixels: pd.Series, groups: pd.Series) -> list[list[str]]:
    """The audit's pairs of `pixels` without those that the user has parted, and with those that they have joined."""
    said = dict(zip(pixels[groups != ""], groups[groups != ""], strict=True))
    said |= dict.fromkeys(pixels[groups == "no"], "no")

    def stands(pair: list[str]) -> bool:
        names = {said[each] for each in pair if each in said}
        return "no" not in names and len(names) < 2

    return [*filter(stands, pairs), *([each, f"group:{name}"] for each, name in said.items() if name != "no")]


def corrected_polarity(polarity: Polarity, table: pd.DataFrame, answers: pd.Series) -> tuple[Polarity, pd.Series]:
    """The rule for new images with the user's answers added, and whether each image is now inverted."""
    changed = (answers != "") & ((answers == "yes") != table.negative)
    inverted, upright = (sorted(set(table.pixels[changed & (answers == answer)])) for answer in ("yes", "no"))
    negative = (table.negative | table.pixels.isin(inverted)) & ~table.pixels.isin(upright)
    return replace(polarity, known=[*polarity.known, *inverted], upright=tuple(upright)), negative


def write_corrections(table: pd.DataFrame, path: Path) -> None:
    """The audit's findings as a file to edit, with the copies side by side at its top."""
    is_copy = table.groupby("view").file.transform("nunique") > 1
    numbers = pd.Series(pd.factorize(table["view"][is_copy])[0] + 1, table.index[is_copy]).reindex(table.index)
    rows = pd.DataFrame(
        {
            "image": table.image,
            "copies": numbers.map("group {:.0f}".format).where(is_copy, ""),
            "inverted": table.negative.map({True: "yes", False: ""}),
            **dict.fromkeys(("use", "patient", "label"), ""),
            "found patient": table.patient.where(table.known, ""),
            "found label": table.label,
            "left out because": table.excluded,
        }
    )
    order = pd.DataFrame({"group": numbers, "plain": ~table.negative & (table.excluded == "")})
    write_csv(rows.loc[order.sort_values(["group", "plain"], kind="stable").index], path)
