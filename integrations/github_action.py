"""The GitHub Action's one step: find the changed files, judge them, and report."""

import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # python -I leaves the script's own folder out

from action.changed_files import changed_files
from action.commits import find_change
from action.judging import judge
from action.report import report_failure, report_verdicts
from action.settings import NoVerdictError, check_inputs, given

# Gravest first, as for the command line.
STATUSES = {"error": 1, "fail": 3, "review": 4, "pass": 0}


def gate() -> str:
    check_inputs()
    change = find_change()
    files, submodules = changed_files(change)
    with tempfile.TemporaryDirectory() as scratch:
        verdicts = judge(files, change.rules, Path(scratch))
    result = min((verdict.result for verdict in verdicts), key=list(STATUSES).index, default="pass")
    report_verdicts(result, verdicts, submodules)
    return result


def main() -> int:
    try:
        result = gate()
        status = STATUSES[result]
    except NoVerdictError as error:
        report_failure(str(error))
        result, status = "error", error.status
    with open(os.environ["GITHUB_OUTPUT"], "a") as outputs:
        outputs.write(f"result={result}\nstatus={status}\n")
    return status if result == "error" or given("fail-on-unmet") == "true" else 0


if __name__ == "__main__":
    sys.exit(main())
