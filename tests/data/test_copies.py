"""Copies and inverted images, on films as clinics have them."""

import cv2
import numpy as np
import pandas as pd
import pytest
from helpers import QUIET, knee, write_images
from PIL import Image, ImageEnhance, ImageOps
from planted_copies import STRONG

from kneesearch.data import warped_copies
from kneesearch.data.audit import audit
from kneesearch.data.images import read_image, thumbnail_of
from kneesearch.data.polarity import Polarity
from kneesearch.data.shared_images import copies_between
from kneesearch.data.texture import sketch
from kneesearch.spec.data import Data


def audited(root, images, **data):
    write_images(root, {f"{i % 2}/{name}.png": image for i, (name, image) in enumerate(images.items())})
    return audit(Data(path=str(root), patients_in_names=False, **data), QUIET)


def stems(images):
    return sorted(image[2:-4] for image in images)


def lettered(image):
    pixels = np.array(ImageOps.expand(ImageOps.expand(image, 3, 250), 40, 6))
    for y in (22, 60, len(pixels) - 10):
        cv2.putText(pixels, "CITY CLINIC  AP  R", (6, y), cv2.FONT_HERSHEY_SIMPLEX, 0.55, 255, 2)
    return Image.fromarray(pixels)


def film(*knees, left=30):
    made = Image.new("L", (400, 320), 8)
    for place, each in enumerate(knees):
        made.paste(each, (left + 200 * place, 100))
    return made


FRAMES = {
    "dark border": lambda n: ImageOps.expand(knee(n), 40),
    "borders of both kinds": lambda n: ImageOps.expand(knee(n), 40, 255 if n % 5 == 0 else 0),
    "collimator and text": lambda n: lettered(knee(n)),
    "both knees": lambda n: film(knee(n), knee(100 + n)),
    "off centre": lambda n: film(knee(n), left=150 if n % 6 == 0 else 136),
}


@pytest.mark.parametrize("frame", FRAMES)
def test_a_shared_frame_is_no_evidence_and_hides_no_copy(tmp_path, frame):
    images = {str(n): FRAMES[frame](n) for n in range(24)}
    images["dim"] = ImageEnhance.Brightness(images["2"].resize([int(1.4 * n) for n in images["2"].size])).enhance(0.8)
    images["inverted"] = ImageOps.invert(FRAMES[frame](202))
    found = audited(tmp_path, images).findings
    assert list(map(stems, found["duplicate_groups"])) == [["2", "dim"]]
    assert stems(found["negatives"]) == ["inverted"]


def test_strongly_augmented_copies_are_tied_to_their_source(tmp_path):
    rng, images = np.random.default_rng(0), {str(n): knee(n).resize((224, 224)) for n in range(30)}
    images |= {f"{n}-copy": list(STRONG.values())[n % 3](images[str(n)], rng) for n in range(21)}
    groups = list(map(stems, audited(tmp_path, images).findings["duplicate_groups"]))
    assert all(group == [group[0], f"{group[0]}-copy"] for group in groups)
    assert len(groups) >= 20


def test_bordered_real_knees_are_neither_copies_nor_falsely_inverted(tmp_path, real_data):
    paths = sorted((real_data / "kl/train/2").iterdir())[::25]
    found = audited(tmp_path, {path.stem: lettered(Image.open(path)) for path in paths}).findings
    inverted = set(pd.read_csv(real_data / "kl_negatives.csv").path.str[-12:-4])
    assert found["duplicate_groups"] == []
    assert set(stems(found["negatives"])) <= inverted


def test_uncropped_films_that_only_look_alike(tmp_path, real_data):
    root = real_data / "osteoporosis"
    named = ["normal/21", "normal/311n", "normal/56", "osteoporosis/167", "osteoporosis/185"]
    paths = {root / f"{name}.jpg" for name in named} | set(sorted(root.glob("*/*"))[::12])
    for path in paths:
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        (tmp_path / path.relative_to(root)).symlink_to(path)
    found = audit(Data(path=str(tmp_path)), QUIET).findings
    assert found["negatives"] == []
    assert not any({"normal/56.jpg", "osteoporosis/185.jpg"} <= set(group) for group in found["duplicate_groups"])


def test_a_model_inverts_no_upright_film_that_it_has_not_seen(tmp_path):
    polarity = audited(tmp_path, {str(n): film(knee(n), left=136) for n in range(20)}).polarity
    for left in range(100, 180, 7):
        upright = np.array(film(knee(202), left=left))
        assert (polarity.is_negative(upright), polarity.is_negative(255 - upright)) == (False, True)


def test_a_polarity_of_format_1_still_judges_the_whole_picture():
    upright = np.array(film(knee(0)))
    stored = {"template": (-sketch(thumbnail_of(upright))[0]).tolist(), "threshold": -0.11, "known": []}
    assert Polarity(**stored).is_negative(upright)
    assert not Polarity(**stored, format=2).is_negative(upright)


def test_small_smooth_images_are_found_after_strong_compression(tmp_path, real_data):
    paths = [real_data / "digital_knee/2Mild" / f"MildG2 ({n}).png" for n in range(1, 100, 10)]
    for path in paths:
        write_images(tmp_path, {f"0/{path.name}": (image := Image.fromarray(read_image(path)))})
        (tmp_path / "1").mkdir(exist_ok=True)
        image.save(tmp_path / f"1/{path.stem}.jpg", quality=35)
    table = audit(Data(path=str(tmp_path)), QUIET).table
    assert set(table.groupby(table.image.str[2:-4])["copy"].nunique()) == {1}


def test_two_knees_cut_from_one_film_stay_together_with_their_own_labels(tmp_path):
    images = {str(n): knee(n) for n in range(20)} | {"both": film(knee(0), knee(1))}
    found = audited(tmp_path, images).findings
    assert list(map(stems, found["duplicate_groups"])) == [["0", "1", "both"]]
    assert (found["label_conflicts"], found["kept"]) == ([], 21)


def test_a_class_that_shares_an_image_with_a_known_set_is_searched_again_closely(real_data, monkeypatch):
    """Some of these films were cut from the KL set's originals, and then squashed."""

    def image_set(pattern, step):
        files = [str(path.relative_to(real_data)) for path in sorted(real_data.glob(pattern))][::step]
        return pd.DataFrame({"file": files, "pixels": files, "label": "4"}), real_data

    def found(known, new):
        return len(dict(copies_between(known, new, True, QUIET)))

    (known, root), new = image_set("kl/*/4/*", 1), image_set("digital_knee/4*/*", 4)
    monkeypatch.setattr(warped_copies, "effort_for", lambda views: warped_copies.EFFORTS[np.inf])
    each_in_a_class_of_its_own = (new[0].assign(label=new[0].file), root)
    assert found((known, root), new) > found((known, root), each_in_a_class_of_its_own) > 0
