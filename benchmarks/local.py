"""The local models' quality on the test splits, and their speed beside transformers and sentence-transformers.

python -m benchmarks.local --data DIR [--peers PYTHON] [--quick] [--speed-only]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import local_quality, local_speed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of tasks: banking77, nlupp-banking, sms-spam, sst5, trec")
    parser.add_argument("--peers", help="a Python with torch, transformers, sentence-transformers and scikit-learn")
    parser.add_argument("--quick", action="store_true", help="few rows: checks that it runs, and proves nothing")
    parser.add_argument("--speed-only", action="store_true")
    options = parser.parse_args()
    if options.data is None:
        print("Skipped: this benchmark needs --data.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        if not options.speed_only:
            local_quality.report(options.data, Path(scratch), options.quick)
        if options.peers:
            local_speed.report(options.data, Path(scratch), options.peers, options.quick)
        else:
            print("Speed skipped: it needs --peers.")


if __name__ == "__main__":
    main()
