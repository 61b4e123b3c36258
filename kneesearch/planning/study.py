"""One search, by successive halving (Jamieson and Talwalkar, 2016).

Trials come in brackets. All of a bracket train to the first rung and pause there, and the best go on to the next.
Tune's and Optuna's own schedulers decide as each result arrives. They let the first arrivals pass, which costs
nearly twice the epochs in a small search, and makes the outcome depend on the number of slots.
"""

from collections import deque
from collections.abc import Callable
from itertools import cycle

from kneesearch.planning.proposals import propose
from kneesearch.planning.study_plan import StudyPlan
from kneesearch.planning.trials import TrialRecord
from kneesearch.spec.validation import describe


class Study:
    """It knows only its own trials, and goes on from their records as if it had never stopped.

    Args:
        records: those that have ended or are paused.
        on_change: hears of each trial that has paused or ended.
    """

    def __init__(
        self, plan: StudyPlan, records: list[TrialRecord], on_change: Callable[[TrialRecord], None] = lambda _: None
    ):
        self.plan, self.on_change = plan, on_change
        self.records = {record.number: record for record in records}
        self.finished = False
        self._bracket = range(0)
        self._ready: deque[TrialRecord] = deque()
        self._running = 0

    def take(self) -> TrialRecord | None:
        """A trial to train to its next rung, or None if the search is finished or waits for running trials."""
        self.advance()
        if not self._ready:
            return None
        self._running += 1
        self._ready[0].state = "running"
        return self._ready.popleft()

    @property
    def is_at_last_rung(self) -> bool:
        return bool(self._ready) and len(self._ready[0].rungs) == len(self.plan.rungs) - 1

    def report(self, record: TrialRecord) -> None:
        """Give back a trial that has paused or ended."""
        self._running -= 1
        self.on_change(record)
        self.advance()

    def advance(self) -> None:
        while not (self._ready or self._running or self.finished):
            if paused := [self.records[number] for number in self._bracket if not self.records[number].has_ended]:
                self._promote(paused)
            elif self._bracket.stop < self.plan.budget:
                self._open_bracket()
            else:
                self.finished = True

    def _open_bracket(self) -> None:
        self._bracket = self.plan.bracket_at(self._bracket.stop)
        if all(number in self.records for number in self._bracket):
            return
        earlier = [self.records[number] for number in range(self._bracket.start)]
        proposals = cycle(propose(self.plan, earlier))
        for number in self._bracket:
            record = TrialRecord(number, next(proposals, earlier[0].params if earlier else {}))
            if self.records.setdefault(number, record) is not record:
                continue
            try:
                self.plan.settings.edit(record.params)
            except ValueError as error:  # Values that are valid one by one, but not together.
                record.state, record.error = "failed", describe(error)
                self.on_change(record)
            else:
                self._ready.append(record)

    def _promote(self, paused: list[TrialRecord]) -> None:
        """At the lowest rung that has paused trials, compare them with all that have reached it so far."""
        rung = min(len(record.rungs) for record in paused) - 1
        reached = [self.records[n] for n in range(self._bracket.stop) if len(self.records[n].rungs) > rung]
        if rung == 0 and self.plan.screens_by_loss:
            reached.sort(key=lambda record: min(epoch["val_loss"] for epoch in record.curve[: self.plan.rungs[0]]))
        else:
            reached.sort(key=lambda record: -record.rungs[rung][1])
        best = {record.number for record in reached[: self.plan.survivors(rung, len(reached))]}
        for record in paused:
            if len(record.rungs) - 1 > rung:
                continue
            if record.number in best:
                self._ready.append(record)
            else:
                record.state = "pruned"
                self.on_change(record)
