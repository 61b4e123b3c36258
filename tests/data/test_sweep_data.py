"""A finished sweep finds its data again, whatever an audit would say of it today."""

import shutil
from types import SimpleNamespace

import pytest
from helpers import QUIET, knee, write_images
from PIL import ImageOps

from kneesearch import InputError, load_spec
from kneesearch.data.dataset import load_dataset
from kneesearch.storage.tables import write_csv
from kneesearch.trained.catalogue import Catalogue, Finished
from kneesearch.trained.sweep_data import load_sweep_data


@pytest.fixture
def knees(tmp_path):
    images = {f"set/{n % 2}/P{n // 2}_{'LR'[n % 2]}.png": knee(n) for n in range(30)}
    images["set/0/P0_L.png"] = ImageOps.invert(knee(0))
    return write_images(tmp_path / "knees", images)


def finished(root, then, **spec):
    """A sweep whose data was read with the settings `then`, which its stored spec does not show."""
    loaded = load_spec({"model": {"family": "cnn"}} | spec, root)
    dataset = load_dataset(loaded.data.model_copy(update=then), QUIET, loaded.report.subgroups)
    write_csv(dataset.split_table(), root.parent / "out/split.csv")
    stored = dataset.classes, dataset.audit.listing.ordered, dataset.fingerprint, dataset.audit.polarity
    return Finished(str(root.parent / "out"), Catalogue(loaded, *stored, SimpleNamespace(method=1), [])), dataset


@pytest.mark.parametrize("data", [{}, {"folds": 3}])
def test_a_split_that_no_audit_would_make_again(knees, data):
    sweep, dataset = finished(knees, {"patients_in_names": False}, data=data)
    assert load_dataset(sweep.catalogue.spec.data, QUIET).fingerprint != dataset.fingerprint
    moved = shutil.move(knees, knees.with_name("moved"))
    found = load_sweep_data(sweep, str(moved), "--data", QUIET)
    assert (found.fingerprint, found.table.negative.sum()) == (dataset.fingerprint, 1)
    knee(99).save(moved / "set/1/P3_R.png")
    with pytest.raises(InputError, match="does not hold the images"):
        load_sweep_data(sweep, str(moved), "--data", QUIET)


def test_a_manifest_that_the_subgroups_chose_and_an_edited_split(knees, tmp_path):
    rows = [f"{path.parent.name}/{path.name},{'ab'[i % 3 == 0]},{i % 2}" for i, path in enumerate(knees.glob("*/*/*"))]
    (knees / "set/m.csv").write_text("\n".join(["file,label,sex", *rows]))
    sweep, dataset = finished(knees, {}, report={"subgroups": ["sex"]})
    assert dataset.classes == ["a", "b"]
    assert load_sweep_data(sweep, None, "--data", QUIET).audit.listing.root == knees / "set"
    split = tmp_path / "out/split.csv"
    for edited in (split.read_text().replace(",val", ",test"), split.read_text().replace(",", ";")):
        split.write_text(edited)
        assert load_sweep_data(sweep, None, "--data", QUIET).fingerprint == dataset.fingerprint
