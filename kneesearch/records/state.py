"""sweep.json: what a sweep folder remembers besides its records."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path

from kneesearch.errors import InputError
from kneesearch.storage.files import digest, read_json

FORMAT = 2
STATE = "sweep.json"


@dataclass
class State:
    """The defaults are those of a folder of format 1, which lacks the later fields."""

    format: int = FORMAT
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    method: int = 1
    """See `planning.plan.METHOD`."""
    made_in: str | None = None
    """The `identity` of the storage in which the sweep began."""
    tracking_uri: str | None = None
    experiment: str | None = None
    metric: str | None = None
    select: str | None = None
    components: list[str] = field(default_factory=list)
    tuned: list[str] = field(default_factory=list)
    split: str | None = None
    """The digest of the split.csv that was last written."""
    plan: str | None = None
    """The digest of the plan that the predictions, the catalogue and the report belong to."""
    published: str | None = None
    """A digest of those outputs and of MLflow, from when the sweep finished."""
    own_search: str = ""
    """Stands for the last search of a user's own Tuner."""
    looks: dict[str, list[str]] = field(default_factory=dict)
    """As format 1 counted them. They move to looks.json with the next look."""

    def id_on_server(self, identity: str) -> str:
        """A copy of the folder is a sweep of its own, and must leave the original's runs alone."""
        return self.id if self.made_in in (None, identity) else digest(self.id, identity)


def read_state(folder: Path, called: object) -> State:
    if not (folder / STATE).is_file():
        raise InputError(f"{called} is no sweep folder: it has no {STATE}")
    try:
        values = read_json(folder / STATE)
        if values["format"] <= FORMAT:
            return State(**values | {"id": values["id"]})
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{called}: its {STATE} is damaged, or is not a sweep's. Any records are not affected."
        ) from None
    raise InputError(f"{called} was written by a newer kneesearch (format {values['format']}). Upgrade.")
