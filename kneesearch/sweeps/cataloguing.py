"""Writing down what a finished sweep's models need to be used."""

from pathlib import Path

from kneesearch.records.outputs import Output, write_predictions
from kneesearch.planning.plan import Plan
from kneesearch.storage.files import write_json
from kneesearch.trained.catalogue import CATALOGUE, VALIDATION, Catalogue, Cell


def write_catalogue(plan: Plan, outputs: list[Output], folder: Path) -> None:
    dataset, data = plan.dataset, plan.spec.data
    named = {key: Path(value).expanduser() for key in ("path", "split") if isinstance(value := getattr(data, key), str)}
    data = data.model_copy(update={key: str(path.resolve()) for key, path in named.items() if path.exists()})
    metric = f"val_{plan.analysis.metric}"
    catalogue = Catalogue(
        plan.spec.model_copy(update={"data": data}),
        dataset.classes,
        dataset.audit.listing.ordered,
        dataset.fingerprint,
        dataset.audit.polarity,
        plan.analysis,
        [
            Cell(o.variant, o.seed, o.fold, [run.folder.name for run in o.runs], o.record["metrics"][metric])
            for o in outputs
        ],
    )
    write_predictions(outputs, dataset.table, folder / VALIDATION, "val")
    write_json(folder / CATALOGUE, catalogue.to_json())
