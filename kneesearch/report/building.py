"""A sweep's report, from MLflow and back into it."""

from pathlib import Path, PurePosixPath

from kneesearch.errors import InputError
from kneesearch.report.sweep_results import pictured_cases, predictions_of, sweep_results
from kneesearch.report.writing import write_report
from kneesearch.tracking.reading import read_sweep
from kneesearch.tracking.stores import Store


def report_sweep(store: Store, out: Path, unreachable: type[Exception] = InputError) -> None:
    with store.opened(unreachable) as client:
        logged = read_sweep(client, store)
        predictions = predictions_of(logged)
        results = sweep_results(logged, predictions)
        for name in write_report(results, predictions, pictured_cases(logged, results), out):
            client.log_artifact(logged.run_id, str(out / name), str(PurePosixPath("report", name).parent))
