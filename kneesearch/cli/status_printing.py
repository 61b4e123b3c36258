"""What `status` and `stop` print. It loads no tables or plots, so that they answer at once."""

import json
from dataclasses import asdict

from kneesearch.progress import duration
from kneesearch.records.status import Status

MOST_FAILURES = 20
RESUMES = "The same `sweep` command resumes it."


def show_status(status: Status, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(status)))
        return
    state = "its driver has died" if status.state == "dead" else status.state
    advice = RESUMES if status.state in ("dead", "stopped") else ""
    print(f"{status.name}: {state}. {status.message or advice}".strip())
    if status.trials:
        print(f"Trials: {status.trials_done} of {status.trials}")
    if status.runs:
        print(f"Runs: {status.runs_done} of {status.runs}")
    if status.state == "running" and status.runs:
        print(f"Slots: {status.slots or 'none has started yet'}")
        print(f"Time left: {f'about {duration(status.seconds_left)}' if status.seconds_left else 'not known yet'}")
    for training in status.training:
        print(f"Training: {training}")
    for name, error in list(status.failures.items())[-MOST_FAILURES:]:
        print(f"Failed: {name}: {error}")
    if len(status.failures) > MOST_FAILURES:
        print(f"{len(status.failures) - MOST_FAILURES} more have failed; --json lists them all.")
