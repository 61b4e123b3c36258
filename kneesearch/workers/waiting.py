"""Saying what a sweep waits for, when its trainings have no workers or cannot go on."""

import time

from kneesearch.planning.nodes import alive_nodes
from kneesearch.planning.slots import Slots
from kneesearch.progress import Progress

SECONDS_OF_PATIENCE = 90
SECONDS_BETWEEN_REMINDERS = 600


class Waiting:
    def __init__(self, slots: Slots, progress: Progress):
        self.slots, self.progress = slots, progress
        self._last_work, self._said, self._said_at = time.monotonic(), "", 0.0

    def _for_workers(self) -> str:
        waiting = f"Nothing is training, because the sweep is waiting for workers ({self.slots})."
        if self.slots.count(alive_nodes()):
            return f"{waiting} They are still starting, or other work is using the nodes."
        return (
            f"{waiting} The cluster has no node for them. On AWS, the usual reasons are a quota that is too low, which "
            "`kneesearch cluster init` checks, or that no spot machine is free. `ray status` on the head shows AWS's "
            "answer. The head costs money while it waits."
        )

    def update(self, working_slots: int, obstacle: str) -> str:
        """Returns the sentence for the sweep's status, which is empty if it waits for nothing."""
        now = time.monotonic()
        if working_slots:
            self._last_work = now
        if obstacle:
            sentence = f"A training is waiting, because {obstacle}."
        else:
            sentence = self._for_workers() if now - self._last_work > SECONDS_OF_PATIENCE else ""
        if sentence and (not self._said or now - self._said_at > SECONDS_BETWEEN_REMINDERS):
            self.progress.say(sentence)
            self._said_at = now
        self._said = sentence
        return sentence
