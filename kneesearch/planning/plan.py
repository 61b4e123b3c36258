"""What a sweep has to do: its studies, and the runs that follow from what they choose.

Everything is keyed by what decides its result. So finished work is used again whatever it is now called,
and changed data or settings never meet a stale record.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from kneesearch.data.dataset import Dataset
from kneesearch.planning.runs import Run
from kneesearch.planning.sizing import size_controls
from kneesearch.planning.study_plan import StudyPlan
from kneesearch.spec.designs import FULL, Variant, design_of
from kneesearch.spec.plugins import code_digest
from kneesearch.spec.schema import SEEDS, Spec, Tune
from kneesearch.spec.settings import STEPS_ACROSS_SITES, Settings, switch
from kneesearch.spec.space import Dimension, space_for
from kneesearch.stats.analysis import Analysis
from kneesearch.storage.files import digest, file_digest
from kneesearch.training import jobs

METHOD = 2
"""The defaults that a new sweep folder gets. A folder keeps the method that it began with, and so its numbers."""
LATER_SETTINGS = [
    ("train.patient_share", 1.0),
    ("preprocess.crop_knee", True),  # A folder of method 1 looks for no knees, so it has none to crop.
    ("preprocess.field_of_view", 1.0),
    ("preprocess.mirror_left", False),
    ("preprocess.hide_knee", False),
    *((f"{section}.{step}", False) for section, steps in STEPS_ACROSS_SITES.items() for step in steps),
]
"""What format 1 lacks, at the values that change nothing. These stay out of keys, so that its records are found."""
PRIOR_CORRECTION = "train.prior_correction"


class Plan:
    def __init__(self, spec: Spec, dataset: Dataset, out: Path, method: int = METHOD):
        self.spec, self.dataset, self.records, self.method = spec, dataset, out / "records", method
        self.design = design_of(spec)
        size_controls(self.design, len(dataset.classes), dataset.image_size)
        asked, framing = spec.ablation.hidden_knee_control, dataset.audit.films.framing
        if asked or (asked is None and spec.seeds and framing and framing.images == "films"):
            self.design.add_hidden_knee_control()
        if method > 1:
            self._drop_prior_correction()
        report, sites = spec.report, isinstance(spec.data.folds, str)
        declared = report.metric, report.margin, report.alpha, report.endpoints, report.subgroups
        self.analysis = Analysis(
            self.design.contrasts, *declared, hypothesis=report.hypothesis, folds_are_sites=sites, method=method
        )
        self.fits_rule = report.decision_rule == "fitted" if report.decision_rule else method > 1
        self.folds = range(len(dataset.folds))
        self.seeds = list(SEEDS if spec.seeds == "auto" else spec.seeds)
        self.seeds_are_final = spec.seeds != "auto"
        """Until they are, runs are scored on validation data only."""
        self._file_digest, self._code_digest = cache(file_digest), cache(code_digest)
        self._searches: dict[tuple[str, int], StudyPlan] = {}
        by_folder: dict[Path, StudyPlan] = {}
        for name in self.design.variants:
            for fold in self.folds:
                if search := self._search(name, fold):
                    self._searches[name, fold] = by_folder.setdefault(search.folder, search)
        self._of_seeds: dict[tuple[Path, int], StudyPlan] = {}

    def _drop_prior_correction(self) -> None:
        for name, variant in self.design.variants.items():
            self.design.variants[name] = replace(variant, settings=variant.settings.edit({PRIOR_CORRECTION: 0.0}))

    @property
    def per_seed(self) -> bool:
        """Whether each seed has a search of its own. The finalists of the search design are the same for all."""
        if not self.spec.tune or "search" in self.spec.ablation.design:
            return False
        return self.method > 1 if self.spec.tune.per_seed is None else self.spec.tune.per_seed

    def key(self, settings: Settings, *more: Any) -> str:
        """Covers the settings, the data, the training code, and any plug-in's source and local weights."""
        weights = settings.model.get("weights")
        contents = list(map(self._code_digest, settings.plug_ins()))
        if weights and Path(weights).is_file():
            contents.append(self._file_digest(Path(weights)))
        contents += self.dataset.sides_key(settings.preprocess)
        values = settings.flat() | {"model.weights": bool(weights)}
        values = {key: value for key, value in values.items() if (key, value) not in LATER_SETTINGS}
        return digest(values, contents, self.dataset.fingerprint, self.spec.resources.workers, jobs.VERSION, *more)

    @cached_property
    def backbone_keys(self) -> dict[str, str]:
        """By variant. Those with the same key differ only in what is added after training."""
        return {name: self.key(variant.settings.backbone()) for name, variant in self.design.variants.items()}

    def _fold_name(self, fold: int) -> str:
        return f" fold {fold}" if len(self.folds) > 1 else ""

    def trial_name(self, study: StudyPlan, number: int) -> str:
        seed = "" if study.seed is None else f" seed {study.seed}"
        return f"{study.owner}{seed}{self._fold_name(study.fold)} trial {number}"

    def run_name(self, variant: str, seed: int, fold: int) -> str:
        return f"{variant} seed {seed}{self._fold_name(fold)}"

    def _tuned_as(self, variant: Variant, tune: Tune) -> tuple[Settings, dict[str, Dimension]]:
        """The settings and the space of the study that tunes a variant."""
        family = variant.settings.model["family"]
        if variant.finalist is not None:
            toggles = (switch(name, family) for name in self.design.components)
            space = {key: Dimension(choice=[on, off]) for key, off, on in toggles}
            space |= {key: dimension for key, dimension in tune.space.items() if key not in space}
            return variant.settings, space_for(space, variant.settings, frozenset())
        if tune.shared and family == self.spec.model["family"]:
            variant = self.design.variants.get(FULL) or Variant(FULL, self.spec.settings())
        space = space_for(tune.space, variant.settings, variant.fixed)
        tunes_additions = set(space) & set(variant.settings.after_training())
        return variant.settings if tunes_additions else variant.settings.backbone(), space

    def _search(self, name: str, fold: int) -> StudyPlan | None:
        """Whatever the seed. Variants that differ only in what is added after training get the same folder."""
        if not (tune := self.spec.tune):
            return None
        settings, space = self._tuned_as(self.design.variants[name], tune)
        if self.method > 1:
            settings = settings.edit({PRIOR_CORRECTION: 0.0})
            space.pop(PRIOR_CORRECTION, None)
        described = [[key, dimension.model_dump(mode="json")] for key, dimension in space.items()]
        how = tune.model_dump(exclude={"space", "trials_per_variant", "shared", "per_seed"})
        folder = self.records / "studies" / self.key(settings, described, how, fold)
        return StudyPlan(folder, name, fold, settings, space, tune) if space else None

    def study(self, name: str, fold: int, seed: int) -> StudyPlan | None:
        """The study that tunes this run."""
        search = self._searches.get((name, fold))
        if not (search and self.per_seed):
            return search
        if (search.folder, seed) not in self._of_seeds:
            folder = search.folder.with_name(digest(search.folder.name, seed))
            images = len(self.dataset.folds[fold]["train"])
            self._of_seeds[search.folder, seed] = replace(search, folder=folder, seed=seed, training_images=images)
        return self._of_seeds[search.folder, seed]

    def studies_of(self, name: str, fold: int) -> list[StudyPlan]:
        """A pilot has no seeds, and searches with the first of the usual ones."""
        studies = (self.study(name, fold, seed) for seed in self.seeds or SEEDS[:1])
        return list({study.folder: study for study in studies if study}.values())

    @property
    def studies(self) -> list[StudyPlan]:
        """Seed by seed, like the runs."""
        studies = (self.study(name, fold, seed) for name, seed, fold in self.cells(self.seeds or SEEDS[:1]))
        return list({study.folder: study for study in studies if study}.values())

    def tuning(self) -> dict[str, Any] | None:
        """What a report says of the search: its keys, and the numbers of trials that its studies had."""
        if not ((tune := self.spec.tune) and self._searches):
            return None
        trials = sorted({study.budget for study in self.studies}) if self.method > 1 else [tune.trials_per_variant]
        return {
            "own": False,
            "shared": tune.shared,
            "per_seed": self.per_seed,
            "keys": list(tune.space),
            "trials": trials,
        }

    def definition(self, name: str) -> tuple[list[str], list[list[str]]]:
        """What makes a variant, apart from its name: its members' settings and searches. Known before tuning."""
        members = self.design.ensembles.get(name, [name])
        searches = [self._searches.get((member, fold)) for member in members for fold in self.folds]
        files = [[search.folder.name, search.conclusion_file.name] for search in searches if search]
        if self.per_seed:
            files.append(["for each seed"])
        return [self.key(self.design.variants[member].settings) for member in members], files

    def finalist(self, name: str) -> int | None:
        return self.design.variants[name].finalist if name in self.design.variants else None

    def variant_key(self, name: str) -> str:
        return digest(name, *self.definition(name), self.design.components)

    def winner(self, name: str, study: StudyPlan) -> dict[str, Any] | None:
        """The `number` and `params` of the trial that a variant takes from a study, once it has one."""
        variant, ranking = self.design.variants[name], study.ranking() or []
        if variant.finalist is None:
            own = space_for(study.space, variant.settings, variant.fixed)
            return (
                ranking[0] | {"params": {k: v for k, v in ranking[0]["params"].items() if k in own}}
                if ranking
                else None
            )
        distinct: dict[str, dict[str, Any]] = {}
        for trial in ranking:
            distinct.setdefault(digest(self.design.switched(variant.settings.edit(trial["params"]))), trial)
        # With fewer settings of the components tried than finalists asked for, the next best trials follow.
        finalists = [*distinct.values(), *(trial for trial in ranking if trial not in distinct.values())]
        return finalists[variant.finalist] if variant.finalist < len(finalists) else None

    def trial_folder(self, study: StudyPlan, number: int, settings: Settings, seed: int) -> Path:
        """Where a trial trains. In a seed's own search it may become that seed's run."""
        return self.records / "trainings" / self.key(settings.backbone(), seed, study.folder.name, number)

    def run(self, name: str, seed: int, fold: int) -> Run | None:
        """None while its study is unfinished."""
        settings, study = self.design.variants[name].settings, self.study(name, fold, seed)
        if study:
            if (winner := self.winner(name, study)) is None:
                return None
            settings = settings.edit(winner["params"])
            if study.seed is not None:
                training = self.trial_folder(study, winner["number"], settings, seed)
                folder = self.records / "runs" / self.key(settings, training.name)
                return Run(name, seed, fold, settings, folder, training)
        training = self.records / "trainings" / self.key(settings.backbone(), seed, fold)
        return Run(name, seed, fold, settings, self.records / "runs" / self.key(settings, seed, fold), training)

    def cells(self, seeds: Sequence[int]) -> list[tuple[str, int, int]]:
        """Variant, seed and fold. Seed by seed, so that an unfinished sweep has complete pairs."""
        return [(name, seed, fold) for seed in seeds for fold in self.folds for name in self.design.variants]

    def runs(self) -> list[Run]:
        return [run for cell in self.cells(self.seeds) if (run := self.run(*cell))]
