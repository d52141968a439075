"""The local models' quality on the test splits, and their speed beside transformers and sentence-transformers.

python -m benchmarks.local --data DIR --peers PYTHON [--quick] [--speed-only]
"""

import tempfile
from pathlib import Path

from benchmarks import local_quality, local_speed, local_training
from benchmarks.harness import parser


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--speed-only", action="store_true", help="skip the quality tables, which take a quarter hour")
    command.add_argument("--setfit", help="the Python that has SetFit and cleanlab, if that is another")
    options = command.parse_args()
    if options.data is None:
        print("Skipped: this benchmark needs --data.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        if not options.speed_only:
            local_quality.report(options.data, Path(scratch), options.quick)
        local_speed.report(options.data, Path(scratch), options.peers, options.quick)
        local_training.report(options.data, Path(scratch), options.peers, options.setfit, options.quick)


if __name__ == "__main__":
    main()
