"""Running `judgevet batch` on copies of the files."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from action import git
from action.changed_files import ChangedFile
from action.settings import NoVerdictError, given, given_lines


class Verdict(NamedTuple):
    """`result` is pass, review, fail or error."""

    path: str
    result: str
    detail: str


def judge(files: Sequence[ChangedFile], rules_commit: str | None, scratch: Path) -> list[Verdict]:
    """One verdict for each file."""
    folder = scratch / "files"
    folder.mkdir()
    verdicts = []
    paths_by_copy = {}
    for number, file in enumerate(files):
        # By number, since a folder's hidden files are skipped and two names may differ only in case.
        copy = folder / f"{number}{'.json' if file.path.lower().endswith('.json') else '.txt'}"
        try:
            copy.write_bytes(file.read())
            paths_by_copy[str(copy)] = file.path
        except NoVerdictError as error:
            verdicts.append(Verdict(file.path, "error", str(error)))
    if paths_by_copy:
        records = _run_batch(folder, rules_commit, scratch)
        verdicts += [_verdict(path, records[copy]) for copy, path in paths_by_copy.items()]
    return sorted(verdicts)


def _run_batch(folder: Path, rules_commit: str | None, scratch: Path) -> dict[str, Any]:
    results = scratch / "results.json"
    options = [*_rule_options(rules_commit, scratch), f"--export={results}"]
    # -I, so that a job's PYTHONPATH cannot bring in checked-out code.
    command = [sys.executable, "-I", str(Path(sys.executable).with_name("judgevet")), "batch", "--files"]
    done = subprocess.run([*command, *options, str(folder)], capture_output=True, text=True, errors="replace")
    records = json.loads(results.read_bytes()) if results.exists() else []
    if done.returncode not in (0, 3, 4) and not any("error" in record for record in records):
        raise NoVerdictError(done.stderr.strip().removeprefix("judgevet: "), done.returncode)
    return {record["id"]: record for record in records}


def _rule_options(commit: str | None, scratch: Path) -> list[str]:
    if given("gate"):
        return [f"--gate={given('gate') if commit is None else _gate_of(commit, scratch / 'gate')}"]
    return [
        f"--questions-file={_rules_file('questions', commit, scratch)}",
        f"--policy={_rules_file('policy', commit, scratch)}",
        f"--provider={given('provider')}",
        *(f"--model={model}" for model in given_lines("model")),
        *(f"--windows={rule}" for rule in given_lines("windows")),
    ]


def _gate_of(commit: str, copy: Path) -> Path:
    """The whole folder as that commit has it, so that a change can swap neither the rules nor the model."""
    folder = PurePosixPath(os.path.relpath(given("gate"), git.root()))
    for path, entry in git.entries(commit).items():
        if folder in PurePosixPath(path).parents and ".." not in path.split("/"):
            target = copy / PurePosixPath(path).relative_to(folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(ChangedFile(path, entry, None).read())
    if not copy.exists():
        raise NoVerdictError(f"the {given('rules-from')} commit has no such gate folder; merge or commit it first")
    return copy


def _rules_file(name: str, commit: str | None, scratch: Path) -> str:
    if commit is None:
        return given(name)
    copy = scratch / f"{name}.json"
    try:
        copy.write_bytes(git.run("cat-file", "blob", f"{commit}:./{given(name)}"))
    except NoVerdictError:  # git's own words would give the policy's path
        fix = "merge it first, or set rules-from to head" if given("rules-from") == "base" else "commit it"
        raise NoVerdictError(f"the {given('rules-from')} commit has no {name} file; {fix}") from None
    return str(copy)


def _verdict(path: str, record: dict[str, Any]) -> Verdict:
    if "error" in record:
        return Verdict(path, "error", record["error"])
    unmet = [f"{rule['question']}: {rule['detail']}" for rule in record["policy"]["rules"] if not rule["pass"]]
    return Verdict(path, record["policy"]["result"], "; ".join(unmet))
