"""The pre-commit hook: `judgevet batch --files`, less the ways in which that can exit 0 without a verdict."""

import os
import re
import subprocess
import sys
from pathlib import Path

from judgevet.adapters.inbound.cli.commands import run

_JUDGING_NOTHING = {"--dry-run", "--help", "-h", "--show-completion", "--install-completion"}
_LFS_POINTER = re.compile(rb"\s*version https?://\S+\s+(ext-.*\s+)*oid sha256:")


def main() -> None:
    arguments = sys.argv[1:]
    # pre-commit puts the files' names after `args`, where one called --dry-run would be taken for the option.
    if arguments.count("--") < 1 + os.path.lexists("--"):
        sys.exit("judgevet: end the hook's args with \"--\", so that no file's name can pass for an option")
    options, files = arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 :]
    names = {option.partition("=")[0] for option in options}
    if names.isdisjoint(("--policy", "--gate")):
        sys.exit("judgevet: the hook's args name no policy, so any file would pass; add --policy FILE or --gate DIR")
    if idle := names & _JUDGING_NOTHING:
        sys.exit(f"judgevet: with {min(idle)} the hook would judge nothing; remove it from args")
    for file in files:
        _check_content(Path(file))
    paths = [f"./{file}" if file.startswith("-") else file for file in files]  # "-" alone would mean stdin
    sys.exit(run(["batch", "--files", *options, "--", *paths]))


def _check_content(file: Path) -> None:
    if file.is_symlink() and not _is_tracked(os.path.realpath(file)):
        sys.exit(
            f"judgevet: {str(file)!r} is a link to something that git does not track; add it to the hook's exclude"
        )
    if file.is_file() and file.stat().st_size < 1024 and _LFS_POINTER.match(file.read_bytes()):
        sys.exit(f"judgevet: {str(file)!r} is only a Git LFS pointer; run git lfs pull")


def _is_tracked(path: str) -> bool:
    """Any other target may be private, such as .env, and must not be sent to a provider. So may a folder's files."""
    listing = ["git", "--literal-pathspecs", "ls-files", "--error-unmatch", "--", path]
    return os.path.isfile(path) and subprocess.run(listing, capture_output=True).returncode == 0
