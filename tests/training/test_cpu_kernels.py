from functools import partial

import pytest
import torch
from helpers import CPU
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from kneesearch.training import cpu_kernels


def assert_same_function(fast, plain, *shapes):
    torch.manual_seed(0)
    inputs, results = [torch.randn(shape, requires_grad=True) for shape in shapes], []
    for function in (fast, plain):
        output = function(*inputs)
        results.append((output, *torch.autograd.grad(output.square().sum(), inputs)))
    for one, other in zip(*results, strict=True):
        torch.testing.assert_close(one, other, rtol=0, atol=1e-4 * other.abs().max().item())


@given(*[st.integers(1, 13)] * 5)
def test_winograds_convolution_has_the_plain_ones_outputs_and_gradients(images, narrow, wide, rows, columns):
    shapes = (images, narrow, rows, columns), (wide, narrow, 3, 3), (wide,)
    assert_same_function(cpu_kernels.winograd_convolution, partial(F.conv2d, padding=1), *shapes)


@given(st.lists(st.integers(1, 8), min_size=3, max_size=4), st.integers(1, 9))
def test_a_linear_layer_is_the_same_as_a_convolution(shape, wide):
    assert_same_function(cpu_kernels.linear_by_convolution, F.linear, shape, (wide, shape[-1]), (wide,))


@pytest.mark.parametrize(
    ("options", "saves"),
    [({}, True), ({"stride": 2}, False), ({"padding": 0}, False), ({"dilation": 2}, False), ({"groups": 2}, False)],
)
def test_only_wide_plain_convolutions_take_fewer_products(options, saves):
    layer, x = nn.Conv2d(128, 128, 3, **{"padding": 1} | options), torch.randn(2, 128, 32, 34)
    with FlopCounterMode(display=False) as plain:
        expected = layer(x)
    with FlopCounterMode(display=False) as fast, cpu_kernels.faster_products(CPU):
        torch.testing.assert_close(layer(x), expected, atol=1e-4, rtol=0)
    assert (fast.get_total_flops() < plain.get_total_flops() / 2) == saves


def test_a_small_batch_of_large_maps_gets_the_same_pointwise_convolution():
    shapes = (3, 5, 112, 99), (7, 5, 1, 1), (7,)
    assert_same_function(cpu_kernels.convolution, F.conv2d, *shapes)
