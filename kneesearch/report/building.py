"""A sweep's report, from MLflow and back into it."""

from pathlib import Path, PurePosixPath

from kneesearch.errors import InputError
from kneesearch.report.cases import pictured_cases
from kneesearch.report.sweep_results import predictions_of, sweep_results, tuning_results, whole_runs
from kneesearch.report.writing import write_report
from kneesearch.tracking.reading import read_sweep
from kneesearch.tracking.stores import Store


def report_sweep(store: Store, out: Path, unreachable: type[Exception] = InputError) -> None:
    with store.opened(unreachable) as client:
        logged = read_sweep(client, store)
        if whole_runs(logged):
            predictions = predictions_of(logged)
            results = sweep_results(logged, predictions)
            names = write_report(results, predictions, pictured_cases(logged, results, predictions), out)
        else:
            names = write_report(tuning_results(logged), None, [], out)
        for name in names:
            client.log_artifact(logged.run_id, str(out / name), str(PurePosixPath("report", name).parent))
