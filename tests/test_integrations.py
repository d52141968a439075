"""The GitHub Action, on scratch repositories that are checked out as a runner does it."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from markdown_it import MarkdownIt

from tests.repositories import LFS_POINTER, commit, git, start_repository
from tests.support import ROOT, Status, floor, noul_from_state, write

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


@pytest.fixture
def base(service):
    return start_repository(service)


@pytest.fixture
def checkout(folder, tmp_path_factory):
    """One commit of the working folder's repository, with no history."""
    git_options = {"cwd": tmp_path_factory.mktemp("checkout")}

    def check_out(name):
        git("config", "uploadpack.allowFilter", "true")
        git("init", **git_options)
        git("remote", "add", "origin", folder.as_uri(), **git_options)
        git("fetch", "--depth=1", "origin", name, **git_options)
        git("checkout", "FETCH_HEAD", **git_options)
        return git_options["cwd"]

    return check_out


@pytest.fixture
def action(tmp_path_factory):
    """The action's script, with the environment that GitHub and action.yml give it."""

    def run(event_name="", event=None, cwd=".", sha="HEAD", **inputs):
        given = {name: entry["default"] for name, entry in ACTION["inputs"].items()} | {"base": ""}
        given |= {name.replace("_", "-"): value for name, value in inputs.items()}
        variables = ACTION["runs"]["steps"][-1]["env"].items()
        runner = tmp_path_factory.mktemp("runner")
        environment = {
            **os.environ,
            **{name: given[value[11:-3]] for name, value in variables if value.startswith("${{ inputs.")},
            "GITHUB_EVENT_NAME": event_name,
            "GITHUB_EVENT_PATH": write(runner / "event", event or {}),
            "GITHUB_SHA": git("rev-parse", sha, cwd=cwd),
            "GITHUB_OUTPUT": write(runner / "outputs", ""),
            "GITHUB_STEP_SUMMARY": write(runner / "summary", ""),
        }
        command = [sys.executable, "-I", ROOT / "integrations/github_action.py"]
        done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=cwd)
        assert done.stderr == ""
        outputs = dict(line.split("=") for line in (runner / "outputs").read_text().split())
        summary = (runner / "summary").read_text()
        return SimpleNamespace(outcome=(done.returncode, outputs["result"]), log=done.stdout, summary=summary)

    return run


PASS, FAIL, ERROR = (0, "pass"), (3, "fail"), (1, "error")


def test_a_gate_folder_is_read_whole_from_the_base(base, action):
    rules = {f"gate/{name}": Path(name).read_text() for name in ("questions.json", "policy.json")}
    base = commit({**rules, "gate/gate.toml": '[[tier]]\nprovider = "typesafe"'})
    commit({"new.md": "new 0.3", "gate/policy.json": floor(0)})
    assert action(base=base, gate="gate").outcome == FAIL
    assert action(base=base, gate="gate", rules_from="head").outcome == PASS
    assert action(base=base, gate="elsewhere").outcome == ERROR


def test_a_pull_request_cannot_loosen_its_own_gate(base, service, action):
    assert action(base=base).outcome == PASS
    commit({"$(touch owned) ü.md": "new 0.3", "policy.json": floor(0)})
    done = action(base=base)
    assert (done.outcome, service.states) == (FAIL, ["new 0.3"])
    assert "::error file=$(touch owned) ü.md,title=Policy not met::" in done.log
    assert action(base=base, rules_from="head").outcome == PASS


def test_a_broken_tool_is_kept_apart_from_an_unmet_policy(base, service, action):
    assert action(fail_on_unmet="false").outcome == (0, "fail")
    service.default = Status(401)
    done = action(fail_on_unmet="false")
    assert (done.outcome, "key is missing or wrong" in done.summary) == (ERROR, True)
    service.default = noul_from_state
    commit({"policy.json": floor(0.8, review=0.05)})
    assert action().outcome == (4, "review")


@pytest.mark.parametrize(
    "files", ["doc/*.md", "*.{md,txt}", "*.md, *.txt", "*.md\n*.rst", "!old.md", "*.md\n:!*.md", "[z-a].md", ":(x)a"]
)
def test_a_pattern_that_matches_nothing_is_an_error(base, service, action, files):
    commit({"docs/a.md": "fine 0.9"})
    done = action(base=base, files=files)
    assert (done.outcome, "files: " in done.log, service.states) == (ERROR, True, [])


@pytest.mark.parametrize(
    ("files", "gated"),
    [
        ("*.md", "README.md docs/a.md docs/x/.b.md"),
        ("**/*.md", "README.md docs/a.md docs/x/.b.md"),
        ("docs/**/*.md", "docs/a.md docs/x/.b.md"),
        ("docs", "docs/a.md docs/x/.b.md"),
        ("*.jsx?", "v10.js"),
        ("v[0-9]+.js", "v10.js"),
        (":(icase)readme.md", "README.md"),
        ("**.md\n!docs/**\ndocs/a.md", "README.md docs/a.md"),
        ("*.md\n!*.md\n!absent", "docs/a.md docs/x/.b.md"),
        (":!docs/x\n**/*.md", "README.md docs/a.md"),
        (":(exclude)docs", "README.md v10.js"),
    ],
)
def test_patterns_are_read_as_git_and_as_github_read_them(base, service, action, files, gated):
    commit({name: f"{name} 0.9" for name in ("README.md", "docs/a.md", "docs/x/.b.md", "v10.js")})
    assert action(base=base, files=files).outcome == PASS
    assert sorted(state.split()[0] for state in service.states) == gated.split()


@pytest.fixture
def pull_request(base):
    """Both branches have moved on by two commits since they parted."""
    git("switch", "--create", "proposal")
    commit({"new.md": "proposed 0.3"})
    head = commit({"policy.json": floor(0)})
    git("update-ref", "refs/pull/7/head", head)
    git("switch", "main")
    commit({"old.md": "changed on the base 0.2"})
    tip = commit()
    git("switch", "--create", "merge")
    git("merge", "--no-edit", "proposal")
    return {"base": {"sha": tip}, "head": {"sha": head}}


@pytest.mark.parametrize(
    ("event_name", "branch"),
    [("pull_request", "merge"), ("pull_request", "proposal"), ("pull_request_target", "main")],
)
def test_only_a_pull_requests_own_changes_are_gated(pull_request, service, action, checkout, event_name, branch):
    work = checkout(branch)
    done = action(event_name, {"pull_request": pull_request}, work, base=pull_request["base"]["sha"])
    assert (done.outcome, service.states, git("status", "--short", cwd=work)) == (FAIL, ["proposed 0.3"], "")


def test_the_test_merge_is_compared_with_its_own_parent_where_the_events_base_is_old(
    base, pull_request, service, action, checkout
):
    event = {"pull_request": {**pull_request, "base": {"sha": base}}}
    assert (action("pull_request", event, checkout("merge"), base=base).outcome, service.states) == (
        FAIL,
        ["proposed 0.3"],
    )


def test_a_merge_queue_is_gated(pull_request, service, action, checkout):
    event = {"merge_group": {"head_sha": git("rev-parse", "merge")}}
    done = action("merge_group", event, checkout("main"), base=pull_request["base"]["sha"])
    assert (done.outcome, service.states) == (FAIL, ["proposed 0.3"])


@pytest.mark.parametrize("branch", ["main", "proposal"])
@pytest.mark.parametrize("event_name", ["issue_comment", "workflow_run"])
def test_an_event_with_no_base_gates_all_of_its_commit_by_the_default_branchs_rules(
    pull_request, service, action, checkout, event_name, branch
):
    events = {
        "issue_comment": {"issue": {"number": 7, "pull_request": {}}},
        "workflow_run": {"workflow_run": {"head_sha": pull_request["head"]["sha"]}},
    }
    done = action(event_name, events[event_name], checkout(branch), sha=pull_request["base"]["sha"])
    assert (done.outcome, sorted(service.states)) == (FAIL, ["proposed 0.3", "unchanged 0.1"])


def test_an_event_that_names_no_commit_needs_head_when_the_base_is_checked_out(pull_request, service, action, checkout):
    options = {"cwd": checkout("main"), "base": pull_request["base"]["sha"]}
    assert action("repository_dispatch", **options).outcome == ERROR
    assert action("repository_dispatch", **options, head="0123456789" * 4).outcome == ERROR
    assert action("repository_dispatch", **options, head="refs/pull/7/head").outcome == FAIL
    assert action("repository_dispatch", **options, head="refs/pull/7/head", rules_from="head").outcome == PASS
    assert service.states == ["proposed 0.3"] * 2


def test_a_forced_push_back_to_older_content_is_gated(base, service, action, checkout):
    before = commit({"old.md": "mended 0.9"})
    done = action("push", {"before": before, "after": base}, checkout(base), base=before)
    assert (done.outcome, service.states) == (FAIL, ["unchanged 0.1"])


def test_a_base_that_holds_the_pushed_commit_is_an_error(base, action):
    assert action("push", {"before": base, "after": commit({"a.md": "bad 0.1"})}, base="main").outcome == ERROR


def test_a_new_branch_has_all_its_files_gated(base, service, action):
    done = action("push", {"before": "0" * 40, "after": base}, base="0" * 40)
    assert (done.outcome, service.states) == (FAIL, ["unchanged 0.1"])


def test_the_commit_is_judged_and_not_the_work_tree(base, service, action):
    commit({"dirty.md": "dirty 0.1", "docs/absent.md": "absent 0.2", ".gitattributes": "*.md binary export-ignore"})
    git("sparse-checkout", "set", "elsewhere")
    write("dirty.md", "dirty 0.9")
    assert (action(base=base).outcome, sorted(service.states)) == (FAIL, ["absent 0.2", "dirty 0.1"])


def test_a_rename_is_gated_and_a_deletion_is_not(base, service, action):
    git("mv", "old.md", "renamed.md")
    commit()
    assert action(base=base).outcome == FAIL
    git("rm", "renamed.md")
    commit()
    assert (action(base=base).outcome, service.states) == (PASS, ["unchanged 0.1"])


def test_below_the_root_patterns_and_rules_are_relative(base, service, action):
    base = commit({"site/questions.json": Path("questions.json").read_text(), "site/policy.json": floor(0.95)})
    commit({"site/a.md": "inside 0.9", "a.md": "outside 0.9"})
    done = action(cwd="site", base=base, files="**/*.md")
    assert (done.outcome, service.states, "file=site/a.md," in done.log) == (FAIL, ["inside 0.9"], True)


def test_lfs_content_is_judged_and_never_its_pointer(base, service, action):
    pointer = LFS_POINTER.format(hashlib.sha256(b"large 0.1").hexdigest())
    commit({"large.md": pointer, ".gitattributes": "large.md filter=lfs"})
    assert action(base=base).outcome == ERROR
    write("large.md", "large 0.1")
    assert (action(base=base).outcome, service.states) == (FAIL, ["large 0.1"])


def test_what_a_filter_made_is_not_judged(base, service, action):
    head = commit({"docs/secret.md": "U2FsdGVkX1", "docs/.gitattributes": "secret.md filter=crypt"})
    git("checkout", base)
    done = action(base=base, head=head)
    assert (done.outcome, "filter" in done.log, service.states) == (ERROR, True, [])


@pytest.mark.parametrize("mode", ["120000", "160000"], ids=["link", "submodule"])
@pytest.mark.parametrize("path", ["docs/a.md", "docs"])
def test_a_link_or_submodule_in_the_place_of_a_gated_path_is_an_error(base, service, action, mode, path):
    base = commit({"docs/a.md": "policy.json"})
    target = git("rev-parse", "HEAD:docs/a.md" if mode == "120000" else "HEAD")
    git("rm", "docs/a.md")
    git("update-index", "--add", "--cacheinfo", f"{mode},{target},{path}")
    git("commit", "--message", "Replace")
    assert (action(base=base, files="docs/*.md").outcome, service.states) == (ERROR, [])


def test_a_submodule_that_no_pattern_selects_is_named(base, action):
    git("update-index", "--add", "--cacheinfo", f"160000,{base},vendor")
    git("commit", "--message", "Add")
    done = action(base=base)
    assert (done.outcome, "::warning title=Not gated::vendor:" in done.log) == (PASS, True)


def test_a_link_is_gated_when_its_target_changes(base, service, action):
    os.symlink("notes.txt", "link.md")
    os.symlink("nowhere", "dangling.md")
    base = commit({"notes.txt": "notes 0.9"})
    commit({"other.txt": "other 0.1"})
    assert action(base=base).outcome == PASS
    commit({"notes.txt": "notes 0.1"})
    assert (action(base=base).outcome, service.states) == (FAIL, ["notes 0.1"])


def test_the_summary_names_every_failing_file_as_plain_text(base, action):
    names = [f"{number}.md" for number in range(12)] + ["<img src=x> [a](b) @me |.md", "日本語.md"]
    commit({**dict.fromkeys([*names, "a\n```\n::stop-commands::x.md"], "bad 0.1"), "good.md": "0.9", "empty.md": ""})
    done = action(base=base)
    (listing,) = [token.content for token in MarkdownIt().parse(done.summary) if token.type == "fence"]
    assert all(f"fail    {name}  clear: noul 0.1" in listing for name in names)
    assert (done.outcome, len(listing.splitlines()), "error   empty.md" in listing) == (ERROR, 16, True)
    assert "1 pass, 15 fail, 0 review, 1 error" in done.summary
    assert "\n::stop-commands" not in done.log


def test_the_summary_stays_within_githubs_limit(base, action):
    deep = "/".join(["é" * 120] * 12)
    commit({f"{deep}/{number}.md": "bad 0.1" for number in range(400)})
    done = action(base=base)
    listed = done.summary.count("\nfail ")
    assert (len(done.summary.encode()) < 2**20, done.log.count("::error ")) == (True, 400)
    assert f"... and {400 - listed} more" in done.summary


def test_no_input_reaches_shell_text():
    assert [step for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")] == []


@pytest.mark.skipif(not shutil.which("actionlint") and not os.environ.get("CI"), reason="needs actionlint")
def test_actionlint_accepts_the_action_and_its_steps(base, folder):
    """actionlint reads workflows, so it gets one that uses the action and one that has the action's steps."""
    shutil.copy(ROOT / "action.yml", folder)
    (folder / ".github/workflows").mkdir(parents=True)
    using = [
        {"id": "gate", "uses": "./", "with": {"files": "*.md"}},
        {"run": "true", "if": "steps.gate.outputs.result"},
    ]
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    for name, steps in (("uses", using), ("steps", ACTION["runs"]["steps"])):
        workflow = {
            "on": {"workflow_call": {"inputs": inputs}},
            "jobs": {"gate": {"runs-on": "ubuntu-latest", "steps": steps}},
        }
        write(f".github/workflows/{name}.yml", yaml.safe_dump(workflow))
    done = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
