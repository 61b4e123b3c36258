"""The steps that make another site's images look like the training images."""

import cv2
import numpy as np
import pytest
from helpers import knee
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from kneesearch.data.appearance import MID_GREY, blurred, standardised
from kneesearch.data.framing import Framing
from kneesearch.data.images import read_image
from kneesearch.data.preprocess import prepare
from kneesearch.spec.settings import Preprocess
from kneesearch.trained.locating import Locator

PLAIN = Preprocess(standard_tone=False, standard_sharpness=False)


def disagreement(one, other):
    return 1 - np.corrcoef(one.ravel(), other.ravel())[0, 1]


def gap_in_sharpness(one, other):
    details = [(each - blurred(each.astype(np.float32), 1 / 64)).std() for each in (one, other)]
    return abs(np.log(details[0] / details[1]))


TONE, SHARPNESS = ("standard_tone", disagreement), ("standard_sharpness", gap_in_sharpness)
EXPORTERS = {
    "gamma": (*TONE, lambda image: 255 * (image / 255) ** 2),
    "uneven exposure": (*TONE, lambda image: image * np.linspace(0.4, 1, len(image))[:, None]),
    "blurred": (*SHARPNESS, lambda image: cv2.GaussianBlur(image, (0, 0), 1.5)),
    "sharpened": (*SHARPNESS, lambda image: 2.0 * image - cv2.GaussianBlur(image, (0, 0), 2)),
}


@pytest.fixture
def crops(real_data):
    return [read_image(path) for path in sorted(real_data.glob("kl/train/2/*"))[:6]]


@pytest.mark.parametrize(("step", "measure", "export"), EXPORTERS.values(), ids=EXPORTERS)
def test_each_step_undoes_much_of_what_an_exporter_did(crops, step, measure, export):
    pairs = [(image, export(image).clip(1, 255).astype(np.uint8)) for image in crops]
    before, after = (
        np.mean([measure(prepare(one, 96, steps), prepare(other, 96, steps)) for one, other in pairs])
        for steps in (PLAIN, PLAIN.model_copy(update={step: True}))
    )
    assert after < 0.6 * before


def test_the_part_beyond_the_film_changes_nothing_within_it():
    image = np.array(knee(1)).clip(1)
    padded = standardised(np.pad(image, [(30, 0), (0, 0)]), True, True)
    assert (padded[:30] == MID_GREY).all()
    np.testing.assert_array_equal(padded[31:], standardised(image[1:], True, True))


@pytest.mark.filterwarnings("error")
@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=40)), st.booleans(), st.booleans())
def test_any_picture_keeps_its_shape_and_type(picture, tone, sharpness):
    found = standardised(picture, tone, sharpness)
    assert (found.shape, found.dtype) == (picture.shape, np.uint8)


def test_a_looser_crop_is_cut_to_the_scale_of_the_training_crops(crops):
    loose = np.pad(crops[0], 40, "edge")
    (as_it_is,), (cut,), (usual,) = (
        Locator(Framing("crops", standard_scale=standard), False)(image).regions
        for image, standard in ((loose, False), (loose, True), (crops[0], True))
    )
    assert (as_it_is.knee, usual.knee) == (None, None)
    assert cut.window(loose.shape, PLAIN).width == pytest.approx(len(crops[0]), rel=0.1)
