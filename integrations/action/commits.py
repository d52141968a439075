"""Which commit to gate, and what to compare it with. The event decides, since the checkout may hold another."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from action import git
from action.settings import NoVerdictError, given

Event = dict[str, Any]


@dataclass(frozen=True)
class Change:
    """A file of `head` is gated if it differs from that of any commit in `since`, or if `since` is empty.

    `rules` is the commit that holds the questions and the policy, or None for the checked-out files.
    """

    head: str
    base: str | None
    since: list[str]
    rules: str | None


def find_change() -> Change:
    checkout = git.line("rev-parse", "--verify", "HEAD", failure="there is no commit here; check the repository out")
    event_name = os.environ.get("GITHUB_EVENT_NAME", "")
    event_path = os.environ.get("GITHUB_EVENT_PATH")
    event: Event = json.loads(Path(event_path).read_bytes()) if event_path else {}

    head_name = given("head") or _head_of(event_name, event)
    head = git.commit_id(head_name, "head") if head_name else checkout
    base = git.commit_id(given("base"), "base") if _names_a_commit(given("base")) else None
    if base is None:
        since = []
    elif event_name == "push" and given("base") == event.get("before", given("base")):
        since = [base]  # not the merge base: a forced push can bring back what an older commit held
    elif _is_test_merge(checkout, head, base, event):
        head, since = checkout, [git.commit_id(git.parents(checkout)[0], "base")]
    else:
        since = git.merge_bases(base, head)
        # Such as `base: main` on a push to main. Every file would look unchanged.
        if head in since and not given("head") and (event_name or head != base):
            raise NoVerdictError("the base already holds the commit to gate; correct base, or name the commit in head")

    if given("rules-from") == "head":
        rules = None if head == checkout else head
    elif base is None and event_name in ("issue_comment", "workflow_run"):
        rules = git.commit_id(os.environ.get("GITHUB_SHA", checkout), "default branch's")
    else:
        rules = base
    return Change(head, base, since, rules)


def _head_of(event_name: str, event: Event) -> str | None:
    match event:
        case {"pull_request": {"head": {"sha": str(commit)}}}:
            return commit
        case {"issue": {"pull_request": _, "number": number}}:
            return f"refs/pull/{number}/head"
        case {"after": str(commit)} if _names_a_commit(commit):
            return commit
    # merge_group, workflow_run, check_run and check_suite each describe their commit under their own name.
    match event.get(event_name):
        case {"head_sha": str(commit)}:
            return commit
    return None


def _is_test_merge(checkout: str, head: str, base: str, event: Event) -> bool:
    """Whether GitHub's own merge of the pull request is checked out. It holds the files as they would land."""
    match event:
        case {"pull_request": {"base": {"sha": event_base}}} if event_base == base:
            return checkout == os.environ.get("GITHUB_SHA") and git.parents(checkout)[1:] == [head]
    return False


def _names_a_commit(name: str) -> bool:
    """GitHub gives zeros for the missing side of a new or a deleted branch."""
    return bool(name.strip("0"))
