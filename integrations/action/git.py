"""Reading commits. Paths are from the repository's root, wherever the action runs."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from action.settings import NoVerdictError

LINK, SUBMODULE = "120000", "160000"
_FETCH = ("fetch", "--no-tags", "--no-recurse-submodules")


class Entry(NamedTuple):
    mode: str
    object_id: str


def run(
    *arguments: str, failure: str = "git failed", stdin: bytes = b"", variables: Mapping[str, str] | None = None
) -> bytes:
    done = subprocess.run(
        ["git", *arguments], input=stdin, capture_output=True, env={**os.environ, **(variables or {})}
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise NoVerdictError(f"{failure} ({cause})" if cause else failure)
    return done.stdout


def line(*arguments: str, failure: str = "git failed") -> str:
    return os.fsdecode(run(*arguments, failure=failure)).removesuffix("\n")


def commit_id(name: str, role: str) -> str:
    """The commit that `name` stands for, fetched if the checkout lacks it."""
    try:
        return line("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except NoVerdictError:
        depth = ["--depth=1"] if _is_shallow() else []
        run(*_FETCH, *depth, "--", "origin", name, failure=_cannot_fetch(f"the {role} commit"))
        return line("rev-parse", "FETCH_HEAD^{commit}")


def parents(commit: str) -> list[str]:
    """From the commit's own text, since git reports none at the edge of a shallow checkout."""
    header = run("cat-file", "commit", commit).partition(b"\n\n")[0].split(b"\n")
    return [field.removeprefix(b"parent ").decode() for field in header if field.startswith(b"parent ")]


def merge_bases(base: str, head: str) -> list[str]:
    if base == head or base in parents(head):
        return [base]
    if _is_shallow():  # part of the history can give a wrong merge base, and not only none
        run(*_FETCH, "--unshallow", "--filter=blob:none", "origin", base, head, failure=_cannot_fetch("the history"))
    return line("merge-base", "--all", base, head, failure="base and head share no history; correct base").split()


def entries(commit: str) -> dict[str, Entry]:
    found = {}
    for record in _names(run("ls-tree", "-r", "-z", "--full-tree", commit)):
        description, _, path = record.partition("\t")
        mode, _, object_id = description.split()
        found[path] = Entry(mode, object_id)
    return found


def matching(commit: str, *pathspecs: str) -> set[str]:
    """ls-tree takes no wildcards, so this lists what the commit adds to an empty tree."""
    empty = line("hash-object", "-t", "tree", "--stdin")
    listing = ("diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none", empty, commit)
    return set(_names(run(*listing, "--", *pathspecs, failure="files: git cannot read a pattern; correct it")))


def link_target(commit: str, path: str) -> tuple[str, str]:
    """The type and id of the object that a link leads to, or git's reason why the commit holds none."""
    name = os.fsencode(f"{commit}:{path}\n")
    answer = run("cat-file", "--follow-symlinks", "--batch-check=%(objecttype) %(objectname)", stdin=name)
    kind, _, object_id = os.fsdecode(answer).strip().partition(" ")
    return kind, object_id if kind in ("blob", "tree") else ""


def filters(commit: str, paths: Iterable[str]) -> dict[str, str]:
    """The filter that the commit's own .gitattributes give to each path that has one."""
    at_root = ("-C", root())
    names = b"".join(os.fsencode(path) + b"\0" for path in paths)
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        run(*at_root, "read-tree", commit, variables=index)
        fields = _names(
            run(*at_root, "check-attr", "--cached", "-z", "--stdin", "filter", stdin=names, variables=index)
        )
    values = dict(zip(fields[0::3], fields[2::3], strict=True))  # each answer is a path, "filter" and a value
    return {path: value for path, value in values.items() if value not in ("unspecified", "unset", "")}


def root() -> str:
    return line("rev-parse", "--show-toplevel")


def _is_shallow() -> bool:
    return line("rev-parse", "--is-shallow-repository") == "true"


def _cannot_fetch(what: str) -> str:
    return f"cannot fetch {what}; let the checkout keep its credentials, or give it fetch-depth: 0"


def _names(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
