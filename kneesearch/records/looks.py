"""Looks: how often images have been scored as a test set, for different questions."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from kneesearch.errors import InputError
from kneesearch.storage.base import SmallFile, Storage

FORMAT = 1
LOOKS = "looks.json"
DIGITS = 12


@dataclass(frozen=True)
class Look:
    question: str
    """A digest of the models, seeds, labels and analysis. No variant's name is part of it."""
    images: list[str]
    """The starts of the digests of the test images' pixels."""

    @classmethod
    def at(cls, pixels: Iterable[str], question: str) -> "Look":
        return cls(question, sorted({each[:DIGITS] for each in pixels}))


def parse_looks(stored: SmallFile | None) -> list[Look]:
    values: dict[str, Any] = json.loads(stored.content) if stored else {"format": FORMAT, "looks": []}
    if values["format"] > FORMAT:
        raise InputError(f"this sweep's {LOOKS} was written by a newer kneesearch. Upgrade.")
    return [Look(**each) for each in values["looks"]]


def count_looks(storage: Storage, look: Look, earlier: Iterable[Look] = ()) -> tuple[int, int]:
    """This look's number among those that share a test image with it, and how many these are. It writes nothing."""
    images = set(look.images)
    sharing = [each for each in (*earlier, *parse_looks(storage.read(LOOKS))) if not images.isdisjoint(each.images)]
    if look not in sharing:
        sharing.append(look)
    return sharing.index(look) + 1, len(sharing)


def record_look(storage: Storage, look: Look) -> None:
    while look not in (looks := parse_looks(stored := storage.read(LOOKS))):
        content = {"format": FORMAT, "looks": [asdict(each) for each in (*looks, look)]}
        storage.replace(LOOKS, json.dumps(content).encode(), stored)
