"""Images that were resized to another shape."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kneesearch import InputError
from kneesearch.data import phantoms
from kneesearch.data.knees import Knee, crop_knee, find_knees, find_stretch
from kneesearch.data.preprocess import onto_image, prepare
from kneesearch.data.regions import Region
from kneesearch.spec.settings import Preprocess, Settings

SEEDS = st.integers(0, 10_000)
AS_DECODED = {"standard_tone": False, "standard_sharpness": False}


def film(seed, stretch=1.0):
    """A phantom with a border, and its knee."""
    picture = np.pad(phantoms.draw(seed % 3, np.random.default_rng(seed)), 30, "edge")
    image = cv2.resize(picture, None, fx=2, fy=2 * stretch)
    (knee,) = find_knees(image)
    return image, knee


def test_most_phantoms_are_left_as_they_are_and_none_changes_much():
    found = np.array([find_stretch(*film(seed)) for seed in range(20)])
    assert np.mean(found == 1) >= 0.8
    assert found == pytest.approx(1, rel=0.15)


@pytest.mark.parametrize("stretch", [0.6, 1.6])
def test_a_stretch_is_found_in_a_film_and_in_its_negative(stretch):
    films = [film(seed, stretch) for seed in range(10)]
    found = [find_stretch(*each) for each in films]
    assert np.median(found) == pytest.approx(stretch, rel=0.12)
    assert [find_stretch(255 - image, knee) for image, knee in films] == pytest.approx(found, rel=0.02)


def test_a_model_sees_a_flattened_knee_more_like_the_original():
    def seen(stretch, corrected):
        steps = Preprocess(standard_proportions=corrected, **AS_DECODED)
        films = (film(seed, stretch) for seed in range(5))
        return np.array([prepare(image, 64, steps, region=Region(knee)) for image, knee in films], float)

    with_step, without = (np.abs(seen(0.6, corrected) - seen(1, False)).mean() for corrected in (True, False))
    assert with_step < 0.7 * without


@given(SEEDS, st.integers(1, 200), st.integers(1, 200), st.floats(0, 1), st.floats(0, 1), st.floats(1, 400))
def test_a_place_without_a_knee_is_not_stretched(seed, height, width, across, down, size):
    stripes = np.random.default_rng(seed).integers(0, 256, (height, 1), np.uint8).repeat(width, 1)
    assert find_stretch(stripes, Knee(across * width, down * height, size)) == 1


@pytest.mark.parametrize("joint_crop", [False, True])
def test_a_heat_map_goes_back_to_its_place_in_a_flattened_film(joint_crop):
    image, knee = film(0, 0.6)
    image, top, left = image.clip(0, 200), round(knee.y) - 22, round(knee.x) + 40
    image[top : top + 6, left : left + 6] = 255
    steps, region = Preprocess(joint_crop=joint_crop, **AS_DECODED), Region(knee)
    assert region.stretch(image, steps) < 0.7
    back = onto_image(
        prepare(image, 128, steps, region=region), image.shape, steps, region, region.stretch(image, steps)
    )
    assert np.argwhere(back > 230).mean(0) == pytest.approx((top + 2.5, left + 2.5), abs=1.5)


@pytest.mark.parametrize("stretch", [0.6, 1, 1.6])
def test_the_hidden_knee_control_sees_nothing_of_the_crop(stretch):
    image, knee = film(0, stretch)
    hidden = Region(knee).cut(image, Preprocess(crop_knee=False, hide_knee=True))
    assert hidden.any()
    assert not crop_knee(hidden, knee, stretch=find_stretch(image, knee)).any()


@given(st.integers(40, 120))
def test_the_middle_rows_of_a_crop_get_no_black_line(size):
    steps = Preprocess(joint_crop=True, **AS_DECODED)
    assert prepare(np.full((300, 300), 90, np.uint8), 128, steps, region=Region(Knee(150, 150, size))).min() == 90


@pytest.mark.parametrize("stretch", [0, 0.4, 2.1, np.nan])
def test_an_impossible_stretch_is_refused(stretch):
    with pytest.raises(InputError, match=r"the stretch must be from 0\.5 to 2"):
        crop_knee(*film(0), stretch=stretch)


def test_a_model_that_was_stored_without_the_step_keeps_its_crops():
    stored = {"model": {"family": "cnn"}, "preprocess": {}, "augment": {}}
    assert not Settings.stored(stored).preprocess.standard_proportions
