"""The test images that a report pictures."""

from kneesearch.report.kinds import Case, SweepReport
from kneesearch.stats.predictions import Predictions
from kneesearch.tracking.reading import Logged


def pictured_cases(logged: Logged, report: SweepReport, predictions: Predictions) -> list[Case]:
    """The pictures of the variant that is best on validation data, or else of the first that has any."""
    tested = {(name, seed) for name, runs in predictions.variants.items() for seed in runs.seeds}
    pictured = [run for run in logged.runs if run["pictures"] and (run["variant"], str(run["seed"])) in tested]
    if not pictured or not report.spec["report"]["pictures"]:
        return []
    run = next((run for run in pictured if run["variant"] == report.best_on_validation), pictured[0])
    runs, rows = predictions.variants[run["variant"]], {name: row for row, name in enumerate(predictions.images.image)}
    seed, cases = runs.seeds.index(str(run["seed"])), []
    for image, picture in sorted(run["pictures"].items()):
        row = rows[image]
        chances, label, called = runs.probabilities[seed, row], predictions.labels[row], runs.predicted[seed, row]
        cases.append(
            Case(
                run=f"{run['variant']}, seed {run['seed']}",
                image=image,
                picture=picture,
                label=report.classes[label],
                called=report.classes[called],
                confidence=chances[called],
                of_truth=chances[label],
            )
        )
    return sorted(cases, key=lambda case: report.classes.index(case.label))
