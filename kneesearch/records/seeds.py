"""`seeds: auto`: how many seeds to train, from validation data alone. The test set stays closed until that is known."""

from collections import Counter

import pandas as pd

from kneesearch.planning.plan import Plan
from kneesearch.records.outputs import outputs_of
from kneesearch.stats.predictions import load_validation
from kneesearch.stats.stopping import more_seeds_would_help


def decide_on_seeds(plan: Plan) -> None:
    """Add one seed to the plan, or make its seeds final. It goes by the runs that have validation predictions."""
    runs = {(run.variant, run.seed, run.fold): run for run in plan.runs() if run.validated}
    outputs, dataset = outputs_of(plan, runs, plan.seeds, plan.folds), plan.dataset
    counts = Counter((each.variant, each.seed) for each in outputs)
    tables = [
        each.table("val", dataset.table) for each in outputs if counts[each.variant, each.seed] == len(plan.folds)
    ]
    patients = dataset.table.patient.iloc[dataset.test_rows].nunique()
    if tables and len(plan.seeds) < plan.spec.max_seeds:
        validation = load_validation(pd.concat(tables), dataset.audit.listing.ordered)
        if more_seeds_would_help(validation, plan.analysis, patients, plan.spec.max_seeds):
            plan.seeds.append(max(plan.seeds) + 1)
            return
    plan.seeds_are_final = True


def resume_seeds(plan: Plan) -> None:
    """Repeat the decisions that the records allow."""
    while not plan.seeds_are_final and sum(run.validated for run in plan.runs()) == len(plan.cells(plan.seeds)):
        decide_on_seeds(plan)
