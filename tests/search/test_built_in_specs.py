"""Every built-in spec from its plan to its report, at a tiny size, with its jobs done in this process."""

from dataclasses import asdict

import pandas as pd
import pytest
import torch
from helpers import QUIET, tiny_built_in

import kneesearch
from kneesearch.planning.study import Study, conclude
from kneesearch.planning.preparing import prepare
from kneesearch.spec.loading import built_in_specs
from kneesearch.storage.files import write_json
from kneesearch.training.curves import merit
from kneesearch.training.execute import execute
from kneesearch.training.jobs import Job

CPU = torch.device("cpu")


def tune(plan, planned):
    study = Study(planned, [])
    for _ in range(planned.budget):
        record = study.ask()
        settings = planned.settings.edit(record.params)
        task = plan.dataset.task(settings.preprocess, 0, QUIET).for_tuning()
        outcome = execute(Job(planned.folder / str(record.number), settings, 0, task), CPU)
        assert not outcome.error
        record.state, record.curve = "complete", outcome.curve
        record.rungs = [(len(outcome.curve), merit(outcome.validation, settings.train))]
        study.finish(record)
        write_json(planned.trial_file(record.number), asdict(record))
    conclude(planned, study.records, {})


@pytest.mark.parametrize("name", built_in_specs())
def test_every_built_in_spec_runs_and_each_variant_predicts_otherwise(tmp_path, name):
    spec = kneesearch.load_spec(tiny_built_in(name))
    plan = prepare(spec, tmp_path, QUIET)
    for study in plan.studies:
        tune(plan, study)
    for run in plan.runs():
        task = plan.dataset.task(run.settings.preprocess, 0, QUIET)
        assert not execute(Job(run.training, run.settings, run.seed, task, runs={run.folder: run.settings}), CPU).error
    result = kneesearch.sweep(spec, out=tmp_path, quiet=True)
    assert result.results["missing"] == []
    distinct = {tuple(rows.p_healthy) for _, rows in pd.read_csv(tmp_path / "predictions.csv").groupby("variant")}
    assert len(distinct) == len(result.runs) == len(result.results["variants"])
