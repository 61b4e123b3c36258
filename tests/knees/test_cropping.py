import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kneesearch import InputError
from kneesearch.data import phantoms
from kneesearch.data.framing import Framing, Sighting
from kneesearch.data.images import read_image
from kneesearch.data.knees import Box, Knee, crop_box, crop_knee, find_knees, is_cropped

IMAGE = np.random.default_rng(0).integers(1, 255, (90, 120), np.uint8)


def test_the_default_frame_is_that_of_the_kl_crops():
    assert crop_box(Knee(112, 0.555 * 224, 0.78 * 224)) == Box(0, 0, 224)
    assert crop_box(Knee(500, 400, 156), field_of_view=2) == Box(300, 178, 400)


@given(st.floats(0, 120), st.floats(0, 90), st.floats(0.1, 100), st.floats(0.1, 3), st.sampled_from([0, 255]))
def test_a_crop_has_the_images_own_pixels_and_is_filled_beyond_them(x, y, size, field_of_view, fill):
    knee = Knee(x, y, size)
    left, top, side = crop_box(knee, field_of_view)
    expected = np.pad(IMAGE, 400, constant_values=fill)[400 + top :, 400 + left :][:side, :side]
    crop = crop_knee(IMAGE, knee, field_of_view, fill=fill)
    assert np.array_equal(crop, expected)
    assert not np.shares_memory(crop, IMAGE)


def test_films_of_any_resolution_give_the_same_crop():
    film = np.pad(phantoms.draw(1, np.random.default_rng(0)), ((200, 100), (60, 140)), constant_values=15)
    crops = []
    for scale in (1, 2.5, 7):
        image = cv2.resize(film, None, fx=scale, fy=scale)
        crop = crop_knee(image, *find_knees(image))
        assert len(crop) == pytest.approx(102 * scale, rel=0.15)
        assert is_cropped(crop, find_knees(crop))
        crops.append(cv2.resize(crop, (32, 32), interpolation=cv2.INTER_AREA).ravel())
    assert np.corrcoef(crops).min() > 0.95


@pytest.mark.parametrize(
    ("knee", "field_of_view", "message"),
    [
        (Knee(50, 50, 30), 0, "field of view must be"),
        (Knee(50, 50, 30), math.nan, "field of view must be"),
        (Knee(50, 50, 30), 1e6, "smaller size or field of view"),
        (Knee(50, 50, -3), 1, "size above 0"),
        (Knee(math.nan, 50, 30), 1, "needs a centre"),
        (Knee(500, 50, 30), 1, "outside the image of 120 x 90"),
    ],
)
def test_an_impossible_crop_is_refused(knee, field_of_view, message):
    with pytest.raises(InputError, match=message):
        crop_knee(IMAGE, knee, field_of_view)


@pytest.mark.parametrize(
    ("image", "knees", "expected"),
    [
        (IMAGE[:, :90], [Knee(45, 50, 70)], True),
        (IMAGE[:, :90], [], False),
        (IMAGE[:, :90], [Knee(45, 50, 70)] * 2, False),
        (IMAGE[:, :90], [Knee(45, 50, 30)], False),
        (IMAGE[:, :90], [Knee(45, 15, 70)], False),
        (IMAGE[:, :90], [Knee(25, 50, 50)], False),
        (IMAGE[:, :50], [Knee(25, 50, 40)], False),
        (np.pad(IMAGE[:80, :80], 5), [Knee(45, 50, 62)], False),
    ],
    ids=["crop", "no knee", "two knees", "small", "high", "to one side", "tall", "border"],
)
def test_what_counts_as_a_crop(image, knees, expected):
    assert is_cropped(image, knees) is expected


@pytest.mark.parametrize("folder", ["kl/train/2", "osteoporosis/normal"])
def test_a_glance_at_a_crop_agrees_with_the_search_and_leaves_films_to_it(real_data, folder):
    framing, glanced = Framing("crops"), 0
    for image in map(read_image, sorted((real_data / folder).iterdir())[:12]):
        assert Framing("films").at_a_glance(image) is None
        if seen := framing.at_a_glance(image):
            glanced += 1
            searched = Sighting.of(image)
            assert framing.regions(seen, image.shape, "", "") == framing.regions(searched, image.shape, "", "")
    assert glanced >= 9 if folder.startswith("kl") else glanced == 0
