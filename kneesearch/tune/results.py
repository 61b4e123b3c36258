"""From what Tune knows of a trial to kneesearch's record of it."""

from typing import Any

from kneesearch.search.trials import WORST_MERIT, TrialRecord
from kneesearch.tune.trainables import FINISHED, SCORE


def note_result(record: TrialRecord, result: dict[str, Any]) -> None:
    """A trial counts as pruned until it has run all of its epochs."""
    epoch = {name: value for name, value in result.items() if name.startswith(("train_", "val_"))}
    record.curve = [*record.curve[: result["epoch"] - 1], epoch]
    record.rungs = [(result["epoch"], max(WORST_MERIT, result[SCORE]))]
    record.state = "complete" if result[FINISHED] else "pruned"
