import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_sample_image

from kneesearch import InputError
from kneesearch.data import phantoms, read_image
from kneesearch.data.knees import find_knees, is_cropped

DETECTOR = Path(__file__).parents[2] / "detector"


def phantom(seed):
    return phantoms.draw(seed % 3, np.random.default_rng(seed))


def film(shape, *places, grey=8):
    """Phantoms pasted at (left, top, side)."""
    image = np.full(shape, grey, np.uint8)
    for seed, (left, top, side) in enumerate(places):
        image[top : top + side, left : left + side] = cv2.resize(phantom(seed + left), (side, side))
    return image


def assert_at(knees, *places):
    assert len(knees) == len(places)
    for knee, (left, top, side) in zip(knees, places, strict=True):
        assert (knee.x, knee.y) == pytest.approx((left + side / 2, top + side / 2), abs=0.13 * side)
        assert knee.size == pytest.approx(0.62 * side, rel=0.2)
        assert 0.75 <= knee.confidence <= 1


@given(st.integers(0, 10_000), st.sampled_from([64, 128, 224, 900]))
def test_a_phantom_is_one_knee_and_already_a_crop(seed, side):
    image = cv2.resize(phantom(seed), (side, side), interpolation=cv2.INTER_AREA)
    knees = find_knees(image)
    assert_at(knees, (0, 0, side))
    assert is_cropped(image, knees)


@given(st.integers(80, 400), st.floats(0, 1), st.floats(0, 1), st.sampled_from([0, 8, 40, 255]))
def test_a_knee_is_found_anywhere_on_a_film_at_any_scale(side, across, down, grey):
    place = (int(across * (600 - side)), int(down * (800 - side)), side)
    image = film((800, 600), place, grey=grey)
    knees = find_knees(image)
    assert_at(knees, place)
    assert not is_cropped(image, knees)


@pytest.mark.parametrize(
    ("shape", "places"),
    [
        ((560, 700), [(60, 200, 224), (410, 150, 224)]),
        ((128, 256), [(0, 0, 128), (128, 0, 128)]),
        ((5321, 4363), [(500, 2000, 1400), (2500, 2100, 1400)]),
        ((3000, 1000), [(150, 1400, 300), (550, 1380, 300)]),
    ],
)
def test_both_knees_come_from_left_to_right(shape, places):
    assert_at(find_knees(film(shape, *places)), *places)


@pytest.mark.parametrize("change", [lambda image: 255 - image, lambda image: image // 5 + 100, np.asfortranarray])
def test_tone_and_memory_layout_do_not_move_a_knee(change):
    image = film((500, 400), (100, 150, 200))
    (plain,), (changed,) = find_knees(image), find_knees(change(image))
    assert (changed.x, changed.y, changed.size) == pytest.approx((plain.x, plain.y, plain.size), abs=2)


def test_a_mirror_image_gives_the_mirrored_knee():
    image = film((500, 400), (30, 150, 200))
    (plain,), (mirrored,) = find_knees(image), find_knees(image[:, ::-1])
    assert (400 - mirrored.x, mirrored.y, mirrored.size) == pytest.approx((plain.x, plain.y, plain.size), abs=3)


def page_of_text():
    page = np.full((900, 700), 255, np.uint8)
    for line in range(20):
        cv2.putText(page, f"Report {line}: both knees, standing, AP", (20, 40 + 42 * line), 0, 1, 0, 2)
    return page


WITHOUT_KNEE = {
    "black": lambda: np.zeros((400, 300), np.uint8),
    "white": lambda: np.full((224, 224), 255, np.uint8),
    "ramp": lambda: np.tile(np.arange(256, dtype=np.uint8), (300, 1)),
    "text": page_of_text,
    "temple": lambda: cv2.cvtColor(load_sample_image("china.jpg"), cv2.COLOR_RGB2GRAY),
    "flower": lambda: cv2.cvtColor(load_sample_image("flower.jpg"), cv2.COLOR_RGB2GRAY),
    "shaft": lambda: cv2.resize(phantom(1)[:30], (300, 400)),
    "empty": lambda: np.zeros((0, 0), np.uint8),
}


@pytest.mark.parametrize("kind", WITHOUT_KNEE)
def test_a_picture_without_a_knee_gives_none(kind):
    assert find_knees(WITHOUT_KNEE[kind]()) == []


@given(st.integers(1, 700), st.integers(1, 700), st.sampled_from([0.1, 1, 3, 8]))
def test_noise_of_any_shape_gives_none(height, width, grain):
    noise = cv2.GaussianBlur(np.random.default_rng(height).random((height, width)), (0, 0), grain)
    assert find_knees(cv2.normalize(noise, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)) == []


@pytest.mark.parametrize("shape", [(16, 200_000), (200_000, 16)])
def test_a_thin_strip_gives_none(shape):
    assert find_knees(np.zeros(shape, np.uint8)) == []


@pytest.mark.parametrize("image", [np.zeros((64, 64, 3), np.uint8), np.zeros((64, 64))])
def test_another_kind_of_array_is_refused(image):
    with pytest.raises(InputError, match="2-D array of uint8"):
        find_knees(image)


def test_threads_give_the_same_knees():
    images = [film((400, 400), (10 * number, 100, 200)) for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(find_knees, images)) == [find_knees(image) for image in images]


def test_the_detector_is_small_needs_no_torch_and_keeps_no_telemetry(tmp_path):
    assert len(files("kneesearch.data.knees").joinpath("detector.onnx").read_bytes()) < 1_000_000
    program = """
import sys, numpy
from kneesearch.data import knees, phantoms
assert knees.find_knees(phantoms.draw(0, numpy.random.default_rng(0))) and "torch" not in sys.modules
"""
    environment = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], check=True, env=environment)
    assert list(tmp_path.iterdir()) == []  # With telemetry, ONNX Runtime stores a device id and its events here.


def test_half_of_the_labelled_films_are_held_out():
    joints, held_out = (pd.read_csv(DETECTOR / name) for name in ("joints.csv", "held_out.csv"))
    assert joints.image[joints.image.str.startswith("osteoporosis/")].isin(held_out.image).mean() >= 0.5


def test_real_films_have_their_knee_where_it_is_labelled(real_data):
    joints = pd.read_csv(DETECTOR / "joints.csv")
    for name, labelled in list(joints.groupby("image"))[::20]:
        knees = find_knees(read_image(real_data / name))
        assert len(knees) == len(labelled), name
        for knee, joint in zip(knees, labelled.sort_values("x").itertuples(), strict=True):
            assert np.hypot(knee.x - joint.x, knee.y - joint.y) <= joint.width / 4, name


def test_real_crops_are_known_as_crops_until_they_have_a_border(real_data):
    for path in sorted((real_data / "kl/val").glob("*/*"))[::30]:
        image = read_image(path)
        assert is_cropped(image, find_knees(image)), path
        bordered = np.pad(image, 60)
        (knee,) = find_knees(bordered)
        assert not is_cropped(bordered, [knee]), path
