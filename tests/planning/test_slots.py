import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kneesearch import InputError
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
