import json

import jsonschema
import pytest
from helpers import QUIET, call_cli, write_images

from kneesearch import load_spec
from kneesearch.planning.preparing import prepare
from kneesearch.spec.json_schema import json_schema
from kneesearch.spec.loading import built_in_specs
from kneesearch.spec.reading import parse


@pytest.mark.parametrize(
    ("classes", "metric"), [(["2 Mild", "0 Normal", "4 Severe"], "qwk"), (['"odd": #1', "b\u00e4nder"], "macro_f1")]
)
def test_init_writes_a_spec_that_runs_from_any_folder(tmp_path, classes, metric):
    write_images(tmp_path / "my: knees", [f"{name}/{number}.png" for name in classes for number in range(8)])
    printed = call_cli("init", "my: knees", "--out", "study/spec.yaml", cwd=tmp_path).stdout
    assert "The patient is not known for" in printed
    spec = load_spec(path := tmp_path / "study/spec.yaml")
    plan = prepare(spec, tmp_path / "out", QUIET)
    assert (plan.dataset.classes, spec.report.metric) == (sorted(classes), metric)
    jsonschema.validate(parse(path.read_bytes()), json.loads(path.with_name("kneesearch.schema.json").read_text()))
    assert "exists" in call_cli("init", "my: knees", "--out", path, cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize("name", built_in_specs())
def test_the_schema_takes_every_built_in_spec(name):
    jsonschema.validate(parse(built_in_specs()[name].read_bytes()), json_schema())


@pytest.mark.parametrize(
    "wrong", [{"train": {"epoch": 3}}, {"model": {"family": "cnn", "bigru": False}}, {"ablation": {"design": "stairs"}}]
)
def test_the_schema_marks_mistakes(wrong):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"model": {"family": "cnn"}} | wrong, json_schema())
