"""Study designs from their spec to their report, with the jobs done in this process."""

import pandas as pd
import pytest
from helpers import SMALL_SWIN, TINY, changed, sweep_in_process, tiny_built_in

from kneesearch import load_spec
from kneesearch.data.sources import local_path
from kneesearch.sweeps import searcher

UNTUNED = changed(TINY, tune=None, ablation={"components": ["se"]}, train={"epochs": 1, "batch_size": 16, "lr": 5e-3})


def test_the_model_learns_and_shuffled_labels_are_called_worse(tmp_path):
    ablation = {"variants": {"full": {}, "shuffled": {"train.shuffle_labels": True}}}
    spec = changed(TINY, tune=None, ablation=ablation, seeds=[1, 2, 3, 4, 5])
    plain = load_spec(spec).without_steps_across_sites()  # A phantom's grade shows in its brightness.
    result = sweep_in_process(plain, tmp_path)
    assert result.results["variants"][0]["metrics"]["accuracy"]["mean"] > 0.7
    assert list(result.contrasts.verdict) == ["hurts"]


def test_a_tuned_factorial_shares_studies_and_backbones_between_variants_that_differ_by_feln(tmp_path):
    result = sweep_in_process(tiny_built_in("swin-o-nets-tuned"), tmp_path, figures=True)
    assert (result.results["missing"], len(result.runs), len(result.contrasts)) == ([], 8, 6)
    assert (len(result.trials), len(list((tmp_path / "records" / "trainings").iterdir()))) == (8, 4)


@pytest.mark.parametrize(("per_seed", "trials"), [(True, 4), (False, 2)])
def test_folds_tune_inside_each_fold_and_pool_their_predictions(tmp_path, per_seed, trials):
    spec = changed(UNTUNED, seeds=[1, 2], tune=TINY["tune"] | {"trials_per_variant": 2, "seeds_per_trial": 2})
    result = sweep_in_process(spec, tmp_path, figures=per_seed, **{"data.folds": 3, "tune.per_seed": per_seed})
    assert result.trials.groupby(["variant", "fold"]).size().tolist() == [trials] * 6
    assert (len(result.runs), result.results["test_images"]) == (12, 180)
    assert len(list(tmp_path.glob("records/trainings/*"))) == 12
    assert not result.contrasts.exploratory.any()
    assert "sensitivity" in result.results["variants"][0]["endpoints"][">= severe"]


def test_a_column_of_sites_leaves_one_out_at_a_time(tmp_path):
    root = local_path(TINY["data"]["path"])
    sheet = pd.read_csv(root / "manifest.csv")
    sheet["site"] = sheet.patient.factorize()[0] % 3
    sheet.assign(image=[root / name for name in sheet.image]).to_csv(tmp_path / "sheet.csv", index=False)
    data = {"path": str(tmp_path / "sheet.csv"), "image_size": 32, "folds": "site"}
    sweep_in_process(changed(UNTUNED, data=data, seeds=[1], ablation={"components": []}), tmp_path / "out")
    tested = pd.read_csv(tmp_path / "out/predictions.csv").merge(sheet.drop_duplicates("patient"), on="patient")
    assert (len(tested), len(tested.groupby(["fold", "site"]))) == (180, 3)


def test_the_search_design_sends_distinct_finalists_to_the_final_runs(tmp_path):
    ablation = {"design": "search", "components": ["mhcsa", "feln"], "finalists": 2}
    spec = changed(TINY, model=SMALL_SWIN, ablation=ablation, seeds=[1])
    spec["train"]["epochs"], spec["tune"]["trials_per_variant"] = 1, 5
    result = sweep_in_process(spec, tmp_path, figures=True)
    best = result.trials.loc[result.trials.score.idxmax()]
    first, second = (variant["components"] for variant in result.results["variants"])
    assert first == {name: best[f"params.model.{name}"] for name in ("mhcsa", "feln")}
    assert second != first


def test_automatic_seeds_are_chosen_before_any_test_image_is_scored(tmp_path, monkeypatch):
    scored_at_decisions, decide = [], searcher.decide_on_seeds

    def watched(plan):
        scored_at_decisions.append(len(list(tmp_path.glob("records/runs/*/predictions.npz"))))
        decide(plan)

    monkeypatch.setattr(searcher, "decide_on_seeds", watched)
    result = sweep_in_process(changed(UNTUNED, seeds="auto", max_seeds=6), tmp_path)
    seeds = result.runs.seed.nunique()
    assert scored_at_decisions == [0] * (seeds - 4)
    assert (len(result.runs), result.results["look"]) == (2 * seeds, 1)
    before = (tmp_path / "predictions.csv").read_text()
    sweep_in_process(changed(UNTUNED, seeds="auto", max_seeds=6), tmp_path)
    assert (tmp_path / "predictions.csv").read_text() == before


def test_what_reviewers_ask_for(tmp_path):
    ablation = {
        "components": ["transformer"],
        "training_shares": [0.5],
        "same_size_controls": ["base"],
        "baselines": {
            "mobilenet": {"model": {"family": "torchvision", "name": "mobilenet_v3_small", "pretrained": False}}
        },
    }
    spec = changed(UNTUNED, ablation=ablation, report={"hypothesis": "non_inferiority"})
    result = sweep_in_process(spec, tmp_path, figures=True)
    sizes = {variant["name"]: variant["costs"]["parameters"] for variant in result.results["variants"]}
    assert sizes["base"] < sizes["base widened"] == pytest.approx(sizes["full"], rel=0.1)
    assert sum("50%" in name for name in sizes) >= 2
    assert result.results["missing"] == []
    assert result.runs.groupby("seed").test_loss.agg("nunique").tolist() == [len(sizes)] * 3
    assert not {"helps", "hurts", "equivalent"} & set(result.contrasts.verdict)


def test_looks_are_counted_by_the_images_that_were_scored_before(tmp_path):
    def look(name="full", **overrides):
        spec = changed(UNTUNED, ablation={"variants": {name: {}}}, seeds=[1])
        return sweep_in_process(spec, tmp_path / "out", **overrides).results["look"]

    assert (look(), look("renamed")) == (1, 1)
    split = pd.read_csv(tmp_path / "out/split.csv")
    split.drop(split.index[split.split == "test"][0]).to_csv(tmp_path / "fewer.csv", index=False)
    assert (look(**{"data.split": str(tmp_path / "fewer.csv")}), look(**{"data.folds": 2})) == (2, 3)
