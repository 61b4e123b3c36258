"""The audit's time, memory and recall, as whole processes.

python benchmarks/audit_speed.py kl PATH       the KL set, cold and again
python benchmarks/audit_speed.py planted PATH  the KL set with 100 copies of each kind planted in it
python benchmarks/audit_speed.py large [N]     N generated textures; by default ten times the KL set
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from planted_copies import PLAIN, STRONG, WARPED
from processes import check, timed

# The KL set files one radiograph under both of these patients.
KNOWN_COPIES = ("9272247", "9434114")


def kl(scratch, path):
    quick, whole, again = (timed("audit", path, *more, cache=scratch) for more in (["--quick"], [], []))
    print(f"{again.printed}Peak memory: {whole.peak_mb:.0f} MB")
    return [
        check("seconds, cold, with --quick", quick.seconds, 20),
        check("seconds, cold", whole.seconds, 40),
        check("seconds, again", again.seconds, 3),
    ]


def planted(scratch, path):
    data = Path(shutil.copytree(path, scratch / "data"))
    rng, edits = np.random.default_rng(1), PLAIN | WARPED | STRONG
    originals = [path for path in sorted(data.rglob("*.jpg")) if not path.name.startswith(KNOWN_COPIES)]
    pairs = {kind: set() for kind in edits}
    for number, original in enumerate(rng.choice(originals, 100 * len(edits), replace=False)):
        kind, copy = list(edits)[number % len(edits)], original.with_name(f"copy{number}.png")
        original.parent.chmod(0o755)
        edits[kind](Image.open(original), rng).save(copy)
        pairs[kind].add(frozenset(image.relative_to(data).as_posix() for image in (original, copy)))
    groups = json.loads(timed("audit", data, "--json", cache=scratch).printed)["duplicate_groups"]
    found = {frozenset(group) for group in groups if not all(Path(i).name.startswith(KNOWN_COPIES) for i in group)}
    allowed = dict.fromkeys(PLAIN, 0) | dict.fromkeys(WARPED | STRONG, 5)
    met = [check(f"missed of 100 {kind}", len(own - found), allowed[kind]) for kind, own in pairs.items()]
    return [*met, check("false merges", len(found.difference(*pairs.values())), 0)]


def large(scratch, images=82_600):
    rng = np.random.default_rng(0)
    for number in range(int(images)):
        (folder := scratch / "data" / str(number % 5)).mkdir(parents=True, exist_ok=True)
        noise = rng.integers(256, size=(32, 32), dtype=np.uint8)
        texture = cv2.resize(noise, (224, 224), interpolation=cv2.INTER_CUBIC)
        cv2.imwrite(folder / f"{number}.jpg", texture)
    cold, again = (timed("audit", scratch / "data", cache=scratch) for _ in range(2))
    print(f"{cold.printed}{cold.seconds:.0f} s cold and {again.seconds:.1f} s again")
    return [check("peak MB", cold.peak_mb, 2000)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        part = {"kl": kl, "planted": planted, "large": large}[sys.argv[1]]
        sys.exit(not all(part(Path(folder), *sys.argv[2:])))
