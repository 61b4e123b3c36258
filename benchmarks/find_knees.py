"""How well and how fast knees are found, on images that the detector was not developed on.

python benchmarks/find_knees.py DATA [SHEETS]

DATA holds `kl/`, `osteoporosis/` and `digital_knee/`. With SHEETS, contact sheets of all crops go to that folder.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from processes import at_least, check

from kneesearch.data import read_image
from kneesearch.data.images import pixel_digest
from kneesearch.data.knees import crop_knee, find_knees, find_stretch, is_cropped
from kneesearch.data.sightings import sight

DETECTOR = Path(__file__).parents[1] / "detector"
HELD_OUT = set(pd.read_csv(DETECTOR / "held_out.csv").image)
JOINTS = pd.read_csv(DETECTOR / "joints.csv")
TILE, COLUMNS, ROWS = 60, 20, 16


def percent(flags):
    """It starts the line with the counts."""
    flags = list(flags)
    print(f"{sum(flags)} of {len(flags)}.", end=" ")
    return 100 * np.mean(flags)


def tiles(image, knees):
    """Each knee's confidence and crop. An image without a knee is shown whole."""
    shown = [(knee.confidence, crop_knee(image, knee)) for knee in knees] or [(0, image)]
    return [(sure, cv2.resize(each, (TILE, TILE), interpolation=cv2.INTER_AREA)) for sure, each in shown]


def write_sheets(folder, name, crops):
    """The least sure first."""
    folder.mkdir(parents=True, exist_ok=True)
    pictures = [picture for _, picture in sorted(crops, key=lambda crop: crop[0])]
    pictures += [np.zeros((TILE, TILE), np.uint8)] * (-len(pictures) % COLUMNS)
    rows = [np.hstack(pictures[start : start + COLUMNS]) for start in range(0, len(pictures), COLUMNS)]
    for start in range(0, len(rows), ROWS):
        cv2.imwrite(folder / f"{name}-{start // ROWS + 1}.png", np.vstack(rows[start : start + ROWS]))


def films(data, crops):
    errors, sizes, seconds, negatives, shafts, cropped = [], [], [], [], [], []
    for joint in JOINTS[JOINTS.image.str.startswith("osteoporosis/")].itertuples():
        image = read_image(data / joint.image)
        start = time.process_time()
        knees = find_knees(image)
        seconds.append(time.process_time() - start)
        crops += tiles(image, knees)
        if joint.image not in HELD_OUT:
            continue
        for found, into in ((knees, errors), (find_knees(255 - image), negatives)):
            alone = len(found) == 1
            into.append(np.hypot(found[0].x - joint.x, found[0].y - joint.y) / joint.width if alone else np.inf)
        sizes += [abs(knee.size / joint.width - 1) for knee in knees]
        cropped.append(is_cropped(image, knees))
        parts = image[: max(0, int(joint.y - 0.8 * joint.width))], image[int(joint.y + 0.7 * joint.width) :]
        shafts += [bool(find_knees(part)) for part in parts if len(part) > joint.width / 2]
    print(f"Median error in joint widths: {np.median(errors):.3f} of the centre, {np.median(sizes):.3f} of the size")
    print(f"CPU seconds a film: median {np.median(seconds):.3f}")
    print(f"% of parts with shafts only in which a knee is seen: {percent(shafts):.3g}")
    return [
        at_least("% of held-out films with one knee, in its place", percent(np.less_equal(errors, 0.25)), 98),
        at_least("% of their negatives", percent(np.less_equal(negatives, 0.25)), 98),
        check("% of them taken for crops", percent(cropped), 0),
        check("CPU seconds for the slowest film", max(seconds), 0.1),
    ]


def stretched_films(data, crops):
    """Each held-out film as it is, flattened and drawn out. An error is the stretch that its crop keeps."""
    errors, seconds = {1: [], 0.6: [], 1.5: []}, []
    for name in sorted(name for name in HELD_OUT if name.startswith("osteoporosis/")):
        film = read_image(data / name)
        for stretch, own in errors.items():
            image = cv2.resize(film, None, fx=1, fy=stretch)
            knees, start = find_knees(image), time.process_time()
            left = stretch / find_stretch(image, knees[0]) if knees else np.inf
            seconds.append(time.process_time() - start)
            own.append(max(left, 1 / left))
    print(f"CPU seconds for the stretch of a knee: median {np.median(seconds):.3f}")
    return [
        at_least("% of held-out films that keep their shape", percent(np.equal(errors.pop(1), 1)), 95),
        *(
            at_least(f"% within 15% of their shape after a stretch of {stretch}", percent(np.less(own, 1.15)), 90)
            for stretch, own in errors.items()
        ),
    ]


def cached_films(data, crops):
    """As the audit looks for knees. The first time includes decoding."""
    films = {path: pixel_digest(read_image(path)) for path in sorted((data / "osteoporosis").glob("*/*"))}
    seconds = []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        for _ in range(2):
            start = time.process_time()
            for path, pixels in films.items():
                sight(path, pixels)
            seconds.append((time.process_time() - start) / len(films))
    print(f"CPU seconds a film, with decoding and an empty cache: {seconds[0]:.3f}")
    return [check("CPU milliseconds a film, from the cache", 1000 * seconds[1], 1)]


def wide_crops(data, crops):
    both, single = {}, []
    for path in sorted((data / "digital_knee").glob("*/*")):
        name, image = path.relative_to(data).as_posix(), read_image(path)
        knees, width = find_knees(image), image.shape[1]
        crops += tiles(image, knees)
        if width > 3 * len(image):  # The images of both knees are 640 x 161.
            both[name] = len(knees) == 2 and knees[0].x < width / 2 < knees[1].x
        elif name in HELD_OUT:
            single.append(len(knees) == 1)
    print(f"% of held-out one-knee images with one knee: {percent(single):.3g}")
    return [
        at_least("% of two-knee images with both", percent(both.values()), 95),
        at_least("% of the held-out ones", percent(both[name] for name in both.keys() & HELD_OUT), 95),
    ]


def kl_crops(data, crops):
    single, cropped = [], []
    for path in sorted((data / "kl/test").glob("*/*")):
        image = read_image(path)
        knees = find_knees(image)
        crops += tiles(image, knees)
        single.append(len(knees) == 1)
        cropped.append(is_cropped(image, knees))
    return [
        at_least("% of KL test crops with one knee", percent(single), 98),
        at_least("% of them known as crops", percent(cropped), 98),
    ]


if __name__ == "__main__":
    cv2.setNumThreads(1)
    met = []
    for part in (films, stretched_films, cached_films, wide_crops, kl_crops):
        met += part(Path(sys.argv[1]), crops := [])
        if crops and len(sys.argv) > 2:
            write_sheets(Path(sys.argv[2]), part.__name__, crops)
    sys.exit(not all(met))
