import math

import pytest
from helpers import QUIET, TINY, changed
from hypothesis import given
from hypothesis import strategies as st

from kneesearch import InputError, load_spec
from kneesearch.planning import nodes
from kneesearch.planning.preparing import prepare
from kneesearch.planning.slots import Node, fit_slots
from kneesearch.spec.schema import Resources
from kneesearch.training.data_parallel import DataParallel


def machine(cpus, gpus, memory=math.inf):
    return Node(cpus, gpus, memory)


@pytest.mark.parametrize(
    ("asked", "nodes", "count", "gpus"),
    [
        ({}, [machine(8, 2)], 2, 1),
        ({"gpus": 0.5}, [machine(8, 1)], 2, 0.5),
        ({"slots": 3}, [machine(8, 1)], 3, 0.3333),
        ({"cpus": 4}, [machine(8, 0)], 2, 0),
        ({}, [machine(8, 0, 7 * 2**30)], 2, 0),
        ({"cpus": 2}, [machine(0, 0), machine(3, 0), machine(3, 0)], 2, 0),
        ({"workers": 2}, [machine(8, 0), *[machine(4, 1)] * 5], 2, 1),
    ],
)
def test_slots_fill_the_nodes(asked, nodes, count, gpus):
    slots = fit_slots(Resources(**asked), nodes)
    assert (slots.count(nodes), slots.gpus) == (count, gpus)


@pytest.mark.parametrize(
    ("asked", "message"),
    [({"slots": 3, "gpus": 0.5}, r"resources\.gpus"), ({"workers": 2}, "whole GPU"), ({"cpus": 5}, "do not fit")],
)
def test_what_does_not_fit_is_refused(asked, message):
    with pytest.raises(InputError, match=message):
        fit_slots(Resources(**asked), [machine(4, 1), machine(4, 0)])


@given(st.integers(1, 8), st.integers(1, 70))
def test_parallel_workers_cover_each_row_once_or_else_each_worker_takes_all(size, count):
    rows = range(5, 5 + count)
    shares = [DataParallel(rank, size).share(rows) for rank in range(size)]
    if shares != [rows] * size:
        assert [row for share in shares for row in share] == list(rows)
        assert 2 <= min(map(len, shares)) >= max(map(len, shares)) - 1


@pytest.mark.parametrize(
    ("changes", "threads"),
    [
        ({}, 8),
        ({"seeds": [1, 2, 3]}, 2),
        ({"ablation": {"components": ["flip_averaging"]}}, 8),
        ({"ablation": {"components": ["flip"]}}, 4),
        ({"tune": TINY["tune"] | {"trials_per_variant": 8}}, 1),
        ({"resources": {"workers": 2, "gpus": 0}}, 4),
        ({"resources": {"slots": 1}}, 1),
        ({"resources": {"cpus": 3}}, 3),
    ],
)
def test_few_trainings_share_all_cores(changes, threads, monkeypatch, tmp_path):
    monkeypatch.setattr(nodes, "cores", lambda: 8)
    monkeypatch.setattr(nodes, "memory", lambda: 64 * 2**30)
    one = changed(TINY, ablation={"components": []}, tune=None, seeds=[1], resources={"gpus": 0})
    assert prepare(load_spec(one | changes), tmp_path, QUIET).spec.resources.cpus == threads
