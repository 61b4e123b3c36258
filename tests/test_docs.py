import re
from pathlib import Path

import pytest
import torch

from kneesearch import load_spec
from kneesearch.spec.families import FAMILIES
from kneesearch.spec.schema import Ablation, Data, Report, Resources, Tracking, Tune
from kneesearch.spec.settings import Augment, Preprocess, Train

MANUAL = "\n".join(path.read_text() for path in sorted((Path(__file__).parents[1] / "docs").glob("*.md")))


@pytest.mark.parametrize("text", re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL), ids=lambda text: text[-30:])
def test_the_manuals_specs_are_valid(tmp_path, text):
    (tmp_path / "spec.yaml").write_text(text)
    assert load_spec(tmp_path / "spec.yaml").data.path == "./knees"


def test_the_manuals_plug_in_model_runs():
    names = {}
    exec(re.search(r"```python\n(from torch.*?)```", MANUAL, re.DOTALL)[1], names)
    assert names["Tiny"](num_classes=3, image_size=(32, 32), hidden=False)(torch.zeros(2, 1, 32, 32)).shape == (2, 3)


def test_every_key_is_in_the_manual():
    sections = [Ablation, Augment, Data, Preprocess, Report, Resources, Tracking, Train, Tune, *FAMILIES.values()]
    keys = {key for section in sections for key in section.model_fields}
    assert {key for key in keys if not re.search(rf"[`.]{key}`|{key}:", MANUAL)} == set()
