"""What a sweep has to do: its studies, and the runs that follow from what they choose.

Everything is keyed by what decides its result. So finished work is found again whatever it is now called,
and changed data or settings never meet a stale record.
"""

from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from kneesearch.data.dataset import Dataset
from kneesearch.errors import InputError
from kneesearch.spec.designs import FULL, Variant, design_of
from kneesearch.spec.plugins import code_digest
from kneesearch.spec.schema import Spec, Tune
from kneesearch.spec.settings import Settings, switch
from kneesearch.spec.space import Dimension, space_for
from kneesearch.stats.analysis import Analysis
from kneesearch.stats.endpoints import endpoint_cuts
from kneesearch.stats.results import check_primary
from kneesearch.storage.files import derive_seed, digest, file_digest, read_json
from kneesearch.training import jobs


def trial_seed(search: int, trial: int, repeat: int) -> int:
    """Above 2^31, where no final run's seed can lie."""
    return 2**31 + derive_seed(search, trial, repeat)


@dataclass(frozen=True)
class StudyPlan:
    folder: Path
    owner: str
    """The first variant that is tuned by this study."""
    fold: int
    settings: Settings
    space: dict[str, Dimension]
    tune: Tune

    @property
    def rungs(self) -> list[int]:
        """The epochs after which ASHA looks at a trial. The last is the most that any trial can train."""
        factor, tuned = self.tune.reduction_factor, self.space.get("train.epochs")
        last = max([self.settings.train.epochs, *(tuned.extremes if tuned else [])])
        rungs = [min(last, self.tune.min_epochs or max(1, self.settings.train.epochs // factor**2))]
        while rungs[-1] < last:
            rungs.append(min(last, rungs[-1] * factor))
        return rungs

    def seeds(self, trial: int) -> list[int]:
        return [trial_seed(self.tune.seed, trial, repeat) for repeat in range(self.tune.seeds_per_trial)]

    @property
    def budget(self) -> int:
        return self.tune.trials_per_variant

    def trial_file(self, number: int) -> Path:
        return self.folder / f"trial-{number}.json"

    @property
    def conclusion_file(self) -> Path:
        return self.folder / f"chosen-from-{self.tune.trials_per_variant}.json"

    def conclusion(self) -> dict[str, Any] | None:
        return read_json(self.conclusion_file) if self.conclusion_file.exists() else None


@dataclass(frozen=True)
class Run:
    variant: str
    seed: int
    fold: int
    settings: Settings
    folder: Path
    training: Path

    @property
    def done(self) -> bool:
        return (self.folder / jobs.RECORD).exists()

    @property
    def detailed(self) -> bool:
        """Whether it has pictures and costs, which one run of each variant gets."""
        return self.done and (self.folder / jobs.PICTURES).exists()


class Plan:
    def __init__(self, spec: Spec, dataset: Dataset, out: Path):
        self.spec, self.dataset, self.records = spec, dataset, out / "records"
        self.design = design_of(spec)
        report = spec.report
        self.analysis = Analysis(
            self.design.contrasts,
            report.metric,
            report.margin,
            report.alpha,
            report.endpoints,
            report.subgroups,
        )
        self.folds = range(len(dataset.folds))
        self._file_digest, self._code_digest = cache(file_digest), cache(code_digest)
        self._check_order()

    def _check_order(self) -> None:
        ordered = self.dataset.audit.listing.ordered
        endpoint_cuts(self.dataset.classes, ordered, self.analysis.endpoints)
        check_primary(self.analysis.metric, ordered)
        space = self.spec.tune.space if self.spec.tune else {}
        losses = space["train.loss"].extremes if "train.loss" in space else []
        for variant in self.design.variants.values():
            check_primary(variant.settings.train.select or "", ordered)
            if "ordinal" in (variant.settings.train.loss, *losses) and not ordered:
                raise InputError("the ordinal loss needs the classes' order of severity. List them in data.classes.")

    def key(self, settings: Settings, *more: Any) -> str:
        """Covers the settings, the data, the training code, and any plug-in's source and local weights."""
        weights = settings.model.get("weights")
        contents = list(map(self._code_digest, settings.plug_ins()))
        contents += [self._file_digest(Path(weights))] if weights and Path(weights).is_file() else []
        values = settings.flat() | {"model.weights": bool(weights)}
        return digest(values, contents, self.dataset.fingerprint, self.spec.resources.workers, jobs.VERSION, *more)

    def starting_weights(self) -> dict[str, str]:
        """The digest of each local file that a model starts from."""
        models = (variant.settings.model for variant in self.design.variants.values())
        tuned = self.spec.tune and self.spec.tune.space.get("model.weights")
        names = [*(model.get("weights") for model in models), *(tuned.extremes if tuned else [])]
        return {name: self._file_digest(Path(name)) for name in names if name and Path(name).is_file()}

    def _fold_name(self, fold: int) -> str:
        return f" fold {fold}" if len(self.folds) > 1 else ""

    def trial_name(self, study: StudyPlan, number: int) -> str:
        return f"{study.owner}{self._fold_name(study.fold)} trial {number}"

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
        after_training = any(key.startswith(("model.feln", "train.flip_", "train.prior_")) for key in space)
        return variant.settings if after_training else variant.settings.backbone(), space

    @cached_property
    def study_of(self) -> dict[tuple[str, int], StudyPlan]:
        """By variant and fold. Variants that differ only in what is added after training share a study."""
        if not (tune := self.spec.tune):
            return {}
        by_key: dict[str, StudyPlan] = {}
        studies = {}
        for name, variant in self.design.variants.items():
            settings, space = self._tuned_as(variant, tune)
            described = [[key, dimension.model_dump(mode="json")] for key, dimension in space.items()]
            method = tune.model_dump(exclude={"space", "trials_per_variant", "shared"})
            for fold in self.folds if space else []:
                key = self.key(settings, described, method, fold)
                plan = StudyPlan(self.records / "studies" / key, name, fold, settings, space, tune)
                studies[name, fold] = by_key.setdefault(key, plan)
        return studies

    @property
    def studies(self) -> list[StudyPlan]:
        return list({study.folder: study for study in self.study_of.values()}.values())

    def tuning(self) -> dict[str, Any] | None:
        """What a report says of the search: its keys, and the numbers of trials that its studies had."""
        if not (tune := self.spec.tune):
            return None
        return {"own": False, "shared": tune.shared, "keys": list(tune.space), "trials": [tune.trials_per_variant]}

    def variant_key(self, name: str) -> str:
        """Known before tuning, and changes with anything that could change the variant's settings."""
        variants = [self.design.variants[member] for member in self.design.ensembles.get(name, [name])]
        studies = [self.study_of.get((variant.name, fold)) for variant in variants for fold in self.folds]
        files = [[study.folder.name, study.conclusion_file.name] for study in studies if study]
        return digest(name, [self.key(variant.settings) for variant in variants], files, self.design.components)

    def look(self) -> tuple[str, str]:
        """Keys for the test set, and for the question that this plan puts to it."""
        analysis, test_set = self.analysis, self.dataset.table.pixels.iloc[self.dataset.test_rows]
        declared = (
            [asdict(contrast) for contrast in analysis.contrasts],
            analysis.metric,
            analysis.margin,
            analysis.alpha,
        )
        variants = sorted(map(self.variant_key, self.design.names))
        return digest(list(test_set)), digest(variants, sorted(self.spec.seeds), declared)

    def chosen(self, name: str, fold: int) -> dict[str, Any] | None:
        """The tuned values of a variant, or None while its study is unfinished or if it found none."""
        variant, study = self.design.variants[name], self.study_of.get((name, fold))
        if study is None:
            return {}
        ranking = [trial["params"] for trial in (study.conclusion() or {"ranking": []})["ranking"]]
        if variant.finalist is None:
            own = space_for(study.space, variant.settings, variant.fixed)
            return {key: value for key, value in ranking[0].items() if key in own} if ranking else None
        distinct: dict[str, dict[str, Any]] = {}
        for params in ranking:
            distinct.setdefault(digest(self.design.switched(variant.settings.edit(params))), params)
        # With fewer settings of the components tried than finalists asked for, the next best trials follow.
        finalists = [*distinct.values(), *(params for params in ranking if params not in distinct.values())]
        return finalists[variant.finalist] if variant.finalist < len(finalists) else None

    def runs(self) -> list[Run]:
        """Seed by seed, so that an unfinished sweep has complete pairs."""
        tuned = {
            (name, fold): variant.settings.edit(chosen)
            for fold in self.folds
            for name, variant in self.design.variants.items()
            if (chosen := self.chosen(name, fold)) is not None
        }
        return [
            Run(
                name,
                seed,
                fold,
                settings,
                self.records / "runs" / self.key(settings, seed, fold),
                self.records / "trainings" / self.key(settings.backbone(), seed, fold),
            )
            for seed in self.spec.seeds
            for (name, fold), settings in tuned.items()
        ]
