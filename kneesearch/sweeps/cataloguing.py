"""Writing down what a finished sweep's models need to be used."""

from collections import defaultdict
from pathlib import Path

from kneesearch.planning.plan import Plan
from kneesearch.records.outputs import Output, rule_of, write_predictions
from kneesearch.spec.data import FILE_KEYS
from kneesearch.storage.files import write_json
from kneesearch.trained.catalogue import CATALOGUE, VALIDATION, Catalogue, Cell, key_of


def write_catalogue(plan: Plan, outputs: list[Output], folder: Path) -> None:
    dataset, data = plan.dataset, plan.spec.data
    named = {key: Path(value).expanduser() for key in FILE_KEYS if isinstance(value := getattr(data, key), str)}
    data = data.model_copy(update={key: str(path.resolve()) for key, path in named.items() if path.exists()})
    metric, cells = f"val_{plan.analysis.metric}", []
    averaged: dict[tuple[object, ...], list[tuple[Cell, Output]]] = defaultdict(list)
    for each in outputs:
        records = [run.folder.name for run in each.runs]
        cells.append(Cell(each.variant, each.seed, each.fold, records, each.record["metrics"][metric]))
        for group in ((each.variant,), (each.variant, each.seed), (each.variant, each.seed, each.fold)):
            averaged[group].append((cells[-1], each))
    groups = {key_of([cell for cell, _ in group]): [output for _, output in group] for group in averaged.values()}
    catalogue = Catalogue(
        plan.spec.model_copy(update={"data": data}),
        dataset.classes,
        dataset.audit.listing.ordered,
        dataset.fingerprint,
        dataset.audit.polarity,
        plan.analysis,
        cells,
        {key: rule_of(group) for key, group in groups.items()} if plan.fits_rule else {},
        dataset.audit.films.framing,
    )
    write_predictions(outputs, dataset.table, folder / VALIDATION, "val")
    write_json(folder / CATALOGUE, catalogue.to_json())
