"""Every built-in spec from its plan to its report, at a tiny size, with its jobs done in this process."""

import pandas as pd
import pytest
from helpers import sweep_in_process, tiny_built_in

from kneesearch.spec.loading import built_in_specs


@pytest.mark.parametrize("name", built_in_specs())
def test_every_built_in_spec_runs_and_each_variant_predicts_otherwise(tmp_path, name):
    result = sweep_in_process(tiny_built_in(name), tmp_path)
    assert result.results["missing"] == []
    distinct = {tuple(rows.p_healthy) for _, rows in pd.read_csv(tmp_path / "predictions.csv").groupby("variant")}
    assert len(distinct) == len(result.runs) == len(result.results["variants"])
