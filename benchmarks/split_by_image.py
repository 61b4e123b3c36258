"""A copy of a data set in which kneesearch sees no copies, to measure how far a split by image inflates a score.

    python benchmarks/split_by_image.py DATA OUT
    kneesearch sweep SPEC --data OUT/images --set data.corrections=OUT/no-copies.csv

Identical images always stay in one split. So each image here gets its number written into two corner pixels.
"""

import sys
from pathlib import Path

import cv2
import pandas as pd

from kneesearch.data.folders import walk
from kneesearch.data.images import read_image

if __name__ == "__main__":
    source, out = map(Path, sys.argv[1:])
    names = []
    for number, name in enumerate(walk(source)[0]):
        pixels = read_image(source / name).copy()
        pixels[0, :2] = divmod(number, 256)
        names.append(f"{name}.png")
        (path := out / "images" / names[-1]).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(path, pixels)
    pd.DataFrame({"image": names, "copies": "no"}).to_csv(out / "no-copies.csv", index=False)
