"""The report of a factorial of 64 variants x 5 seeds.

python benchmarks/large_report.py          # made-up scores: 1,656 test images, and 2,560 tuning trials
python benchmarks/large_report.py DIR      # the whole command `kneesearch report`, on a finished sweep of that size
"""

import sys
import tempfile
import time
from pathlib import Path

from made_up_sweeps import build_report, factorial, made_up_sweep
from processes import check, timed

import kneesearch.quick_start  # noqa: F401  As the command does.


def main():
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        if sys.argv[1:]:
            seconds = timed("report", sys.argv[1], "--out", out).seconds
        else:
            logged, started = made_up_sweep(factorial(6), images=1656), time.perf_counter()
            build_report(logged, out)
            seconds = time.perf_counter() - started
        met = [check("seconds", seconds, 15), check("MB of the page", (out / "report.html").stat().st_size / 1e6, 10)]
        print(f"MB of all formats together: {sum(path.stat().st_size for path in out.rglob('*.*')) / 1e6:.3g}")
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
