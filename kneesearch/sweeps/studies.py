"""A sweep's searches as they are recorded: resumed from their records, and keeping only the weights that runs need."""

from kneesearch.errors import SweepError
from kneesearch.planning.study import Study
from kneesearch.planning.study_plan import BRACKET, StudyPlan
from kneesearch.planning.trials import TrialRecord, conclude, ranked, read_trials
from kneesearch.tracking.recorder import Recorder


class RecordedStudy(Study):
    def __init__(self, plan: StudyPlan, recorder: Recorder):
        super().__init__(plan, [*read_trials(plan, "paused"), *read_trials(plan)], self._record)
        self.recorder, self._earlier_winners = recorder, plan.earlier_winners()
        self._best: TrialRecord | None = None
        for record in self.records.values():  # The last driver may have died between a record and this step.
            self._keep_needed_weights(record)

    def _record(self, record: TrialRecord) -> None:
        self.recorder.trial(self.plan, record)
        self._keep_needed_weights(record)
        if record.error and all(each.error for each in self.records.values()):
            self._give_up_if_hopeless(record.error)

    def _keep_needed_weights(self, record: TrialRecord) -> None:
        if record.state == "complete" and self.plan.seed is not None:  # The best of these becomes the seed's run.
            self._best, *beaten = ranked([record, self._best] if self._best else [record])
            self._discard_weights(self._best, self.plan.seeds(record.number)[1:])
            for each in beaten:
                self._discard_weights(each, self.plan.seeds(each.number))
        elif record.has_ended:
            self._discard_weights(record, self.plan.seeds(record.number))

    def _discard_weights(self, record: TrialRecord, seeds: list[int]) -> None:
        try:
            settings = self.plan.settings.edit(record.params)
        except ValueError:  # Its values did not go together, so it never trained.
            return
        for seed in seeds if record.number not in self._earlier_winners else []:
            self.recorder.folder.discard(self.recorder.plan.trial_folder(self.plan, record.number, settings, seed))

    def _give_up_if_hopeless(self, error: str) -> None:
        """The failures are forgotten. Their cause may lie outside the spec, and the next sweep should try again."""
        if len(self.records) >= min(self.plan.budget, BRACKET):
            self.recorder.folder.discard(self.plan.folder)
            raise SweepError(f"every trial of {self.plan.owner} failed. The last error was: {error}")

    def conclude(self) -> None:
        conclude(self.plan, list(self.records.values()))
        self.recorder.folder.keep(self.plan.conclusion_file)
