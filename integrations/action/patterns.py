"""The `files` input.

A pattern selects what it matches as a git pathspec, and also what it matches as one of GitHub's path filters. The two
differ (`*.md` is at any depth only for git, and `**/*.md` takes README.md only for GitHub), and whichever of them the
author meant, the file is gated.
"""

import re
from collections.abc import Mapping, Sequence, Set

from action import git
from action.settings import NoVerdictError

_GIT_EXCLUSION = re.compile(r":(/?[!^]|\([^)]*\bexclude\b)")
# A part of a filter, and the ? or + that may follow it.
_FILTER_PART = re.compile(r"((?<![^/])\*\*/|\*\*|\*|\[[\w-]+\]|\\.|.)([?+]?)")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}


def select(patterns: Sequence[str], paths: Mapping[str, Set[str]]) -> set[str]:
    """The paths that the patterns select. `paths` holds those of each commit."""
    exclusions = [pattern for pattern in patterns if _GIT_EXCLUSION.match(pattern)]
    in_order = [pattern for pattern in patterns if pattern not in exclusions] or ["."]
    every_path = {path for listed in paths.values() for path in listed}
    selected: set[str] = set()
    for pattern in in_order:
        if pattern.startswith("!"):
            selected -= _as_filter(pattern[1:], every_path)
        elif matched := _as_pathspecs([pattern], paths) | _as_filter(pattern, every_path):
            selected |= matched
        else:
            raise NoVerdictError(
                f"files: {pattern} matches no tracked file; correct it or remove it. "
                "Give one pattern a line, with no commas, braces or quotes"
            )
    if exclusions:
        selected &= _as_pathspecs([":/", *exclusions], paths)
    if not selected:
        raise NoVerdictError("files: the exclusions leave no tracked file; add a pattern that selects some")
    return selected


def _as_pathspecs(pathspecs: Sequence[str], paths: Mapping[str, Set[str]]) -> set[str]:
    return {path for commit in paths for path in git.matching(commit, *pathspecs)}


def _as_filter(pattern: str, paths: Set[str]) -> set[str]:
    expression = re.escape(git.line("rev-parse", "--show-prefix"))
    for part, repetition in _FILTER_PART.findall(pattern.removeprefix("./")):
        expression += f"(?:{_expression_for(part)}){repetition}"
    try:
        compiled = re.compile(expression, re.DOTALL)
    except re.error:
        raise NoVerdictError(f"files: {pattern} has a range that runs backwards; write it as in [a-z]") from None
    return {path for path in paths if compiled.fullmatch(path)}


def _expression_for(part: str) -> str:
    if part in _WILDCARDS:
        return _WILDCARDS[part]
    if part.startswith("[") and part.endswith("]"):
        return part
    return re.escape(part[-1])  # one character, less any backslash before it
