"""The two parts of the Digital Knee set, and its images that are in the KL set too.

    python benchmarks/digital_knee.py DATA OUT

OUT gets the folders `development` (a third of the groups of copies) and `kept` (the rest), and `shared.png`, which
shows each shared image beside its match.
"""

import shutil
import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from kneesearch.data.audit import audit
from kneesearch.data.images import read_image
from kneesearch.data.shared_images import copies_between, files_of
from kneesearch.progress import Progress
from kneesearch.spec.data import Data

TILE = (130, 90)
PAIRS_IN_A_ROW = 6


def divide(other, out):
    groups = other.table.sort_values("image").groupby("group").image.first().sort_values().index.to_numpy()
    development = set(np.random.default_rng(0).permutation(groups)[: len(groups) // 3])
    for row in other.table.itertuples():
        path = out / ("development" if row.group in development else "kept") / row.file
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(other.listing.root / row.file, path)


def show_shared(own, other, out):
    sets = [(each.table, each.listing.root) for each in (own, other)]
    files, matches = [files_of(*each) for each in sets], dict(copies_between(*sets, True, Progress()))
    shared, known = (
        other.table[other.table.pixels.isin(matches)],
        own.table.drop_duplicates("pixels").set_index("pixels"),
    )
    theirs = known.loc[shared.pixels.map(matches)]
    print(f"{len(shared)} images match {theirs.index.nunique()} KL images, of the sets {dict(Counter(theirs.split))}")
    print("Their grades there and here:", dict(Counter(zip(theirs.label, shared.label, strict=True))))
    paths = [path for new, old in matches.items() for path in (files[1][new], files[0][old])]
    tiles = [cv2.resize(read_image(path), TILE) for path in paths]
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % (2 * PAIRS_IN_A_ROW))
    rows = np.array_split(tiles, len(tiles) // (2 * PAIRS_IN_A_ROW))
    cv2.imwrite(out / "shared.png", np.vstack([np.hstack(row) for row in rows]))


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    digital_knee = audit(Data(path=str(data / "digital_knee")), Progress(), external=True)
    divide(digital_knee, out)
    show_shared(audit(Data(path=str(data / "kl")), Progress()), digital_knee, out)
