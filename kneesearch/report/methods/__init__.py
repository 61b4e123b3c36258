"""The methods section for a paper. It describes every setting that can change a result."""

from kneesearch.report.film_methods import control_comparisons
from kneesearch.report.kinds import EvaluationReport, SweepReport, TestedReport
from kneesearch.report.methods import data, models, statistics, tuning, variants


def methods(report: TestedReport) -> dict[str, str]:
    """The paragraphs, by their headings."""
    paragraphs = {}
    if isinstance(report, SweepReport):
        paragraphs = {
            "Data": data.sweep_data(report),
            "Preprocessing": models.preprocessing(report),
            "Model": models.model(report),
            "Variants": variants.variants(report),
            "Training": models.training(report),
            "Hyperparameter search": tuning.search(report),
            "Prediction": models.prediction(report),
        }
    elif isinstance(report, EvaluationReport):
        paragraphs = {"External data": data.external_data(report)}
    paragraphs |= {"Statistical analysis": statistics.tests(report), "Other analyses": statistics.exploration(report)}
    if isinstance(report, EvaluationReport | SweepReport) and report.controls.contrasts:
        paragraphs["Checks for shortcuts"] = control_comparisons(report)
    if isinstance(report, SweepReport):
        paragraphs["Software"] = models.software(report)
    return paragraphs
