"""The GitHub Action's one step: find the changed files and the base's rules, and run `judgevet batch` on them."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from judgevet.adapters.inbound.cli import app
from judgevet.documents import printable

RESULTS = {0: "pass", 3: "fail", 4: "review"}


class BrokenError(Exception):
    pass


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name}", "").strip()


def lines(name: str) -> list[str]:
    return [line.strip() for line in given(name).splitlines() if line.strip()]


def git(*arguments: str, failure: str) -> bytes:
    done = subprocess.run(["git", *arguments], capture_output=True, check=False)
    if done.returncode:
        raise BrokenError(failure)
    return done.stdout


def base_commit() -> str | None:
    base = given("BASE")
    if not base.strip("0"):  # a new branch, or an event with nothing to compare with
        return None
    try:
        return git("rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}", failure="").decode().strip()
    except BrokenError:
        git("fetch", "--no-tags", "--depth=1", "--", "origin", base, failure="cannot fetch the base commit")
        return git("rev-parse", "FETCH_HEAD", failure="cannot fetch the base commit").decode().strip()


def changed_files(base: str | None) -> list[str]:
    patterns = ["-z", "--", *lines("FILES")]
    listed = git("ls-files", *patterns, failure="cannot list the files; check the repository out first")
    if base:
        changes = ("diff", "--name-only", "--no-renames", "--diff-filter=d", base, "HEAD")
        listed = git(*changes, *patterns, failure="cannot compare with the base commit")
    files = [os.fsdecode(name) for name in listed.split(b"\0") if name]
    if links := [name for name in files if os.path.islink(name)]:
        raise BrokenError(f"{links[0]} is a link, which could lead to any file on the runner")
    return [f"./{name}" for name in files]


def rules_file(name: str, base: str | None, scratch: Path) -> str:
    if given("RULES_FROM") == "head" or base is None:
        return given(name)
    copy = scratch / f"{name.lower()}.json"
    failure = f"the base commit has no {name.lower()} file; merge it first, or set rules-from to head"
    copy.write_bytes(git("cat-file", "blob", f"{base}:./{given(name)}", failure=failure))
    return str(copy)


def gate(scratch: Path) -> int:
    if given("RULES_FROM") not in ("base", "head") or given("FAIL_ON_UNMET") not in ("true", "false"):
        raise BrokenError("rules-from must be base or head, and fail-on-unmet must be true or false")
    base = base_commit()
    files = changed_files(base)
    if not files:
        print("No changed file matches, so there is nothing to gate.")
        return 0
    options = [
        f"--questions-file={rules_file('QUESTIONS', base, scratch)}",
        f"--policy={rules_file('POLICY', base, scratch)}",
        f"--provider={given('PROVIDER')}",
        *(f"--model={model}" for model in lines("MODEL")),
        *(f"--windows={rule}" for rule in lines("WINDOWS")),
    ]
    try:
        app(["batch", "--files", "--github", *options, "--", *files], prog_name="judgevet")
    except SystemExit as done:
        return done.code if isinstance(done.code, int) else 1
    return 1


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            status = gate(Path(scratch))
        except BrokenError as error:
            print(f"judgevet: {printable(str(error))}", file=sys.stderr)
            status = 1
    result = RESULTS.get(status, "error")
    with open(os.environ["GITHUB_OUTPUT"], "a") as outputs:
        outputs.write(f"result={result}\nstatus={status}\n")
    if result == "error":
        print("::error title=No verdict::judgevet could not judge the files. This says nothing about their content.")
    return status if result == "error" or given("FAIL_ON_UNMET") == "true" else 0


if __name__ == "__main__":
    sys.exit(main())
