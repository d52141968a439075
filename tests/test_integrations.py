"""The pre-commit hook and the GitHub Action, on scratch repositories."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.support import BIN, ROOT, Status, floor, noul_from_state, write

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def git(*arguments, cwd="."):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True).stdout.strip()


def commit(cwd="."):
    git("add", "--all", cwd=cwd)
    git("commit", "--message", "Change", cwd=cwd)
    return git("rev-parse", "HEAD", cwd=cwd)


@pytest.fixture
def base(service):
    service.default = noul_from_state
    git("init")
    os.rename("q.json", "questions.json")
    os.rename("p.json", "policy.json")
    write("old.md", "unchanged 0.1")
    return commit()


def test_pre_commit_installs_the_hook_and_gates_the_staged_files(base, service, tmp_path_factory):
    hooks = tmp_path_factory.mktemp("hooks")
    shutil.copytree(ROOT / "src", hooks / "src")
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, hooks)
    git("init", cwd=hooks)
    config = {
        "repos": [{"repo": str(hooks), "rev": commit(hooks), "hooks": [{"id": "judgevet", "files": r"\.md$|^--"}]}]
    }
    write(".pre-commit-config.yaml", config)
    environment = {**os.environ, "PRE_COMMIT_HOME": str(hooks / "cache")}
    for last, status in (("0.9", 0), ("0.2", 1)):
        write("good.md", "good 0.9")
        write("--dry-run", f"named like an option {last}")
        git("add", "--all")
        done = subprocess.run([BIN / "pre-commit", "run"], capture_output=True, text=True, env=environment, timeout=280)
        assert done.returncode == status, done.stdout
    assert "exit code: 3" in done.stdout
    assert len(service.requests) == 4


def run_action(folder, **inputs):
    """The action's script, with the environment that action.yml gives it."""
    given = {name: entry["default"] for name, entry in ACTION["inputs"].items()} | inputs
    variables = ACTION["runs"]["steps"][-1]["env"].items()
    environment = {name: given[value[11:-3]] for name, value in variables if value.startswith("${{ inputs.")}
    environment |= {**os.environ, "GITHUB_OUTPUT": write(folder / ".git/outputs", "")}
    script = ROOT / "integrations/github_action.py"
    done = subprocess.run([sys.executable, "-I", script], capture_output=True, text=True, env=environment)
    return done.returncode, (folder / ".git/outputs").read_text().split()[0], done.stdout


def test_a_pull_request_cannot_loosen_its_own_gate(base, service, folder):
    assert run_action(folder, base=base)[:2] == (0, "result=pass")
    write("$(touch owned) ü.md", "new 0.3")
    write("policy.json", floor(0))
    commit()
    status, result, printed = run_action(folder, base=base)
    assert (status, result, service.states) == (3, "result=fail", ["new 0.3"])
    assert "::error file=$(touch owned) ü.md,title=Policy not met::" in printed
    assert run_action(folder, base=base, **{"rules-from": "head"})[:2] == (0, "result=pass")


def test_a_broken_tool_is_kept_apart_from_an_unmet_policy(base, service, folder):
    lenient = {"base": "", "fail-on-unmet": "false"}
    assert run_action(folder, **lenient)[:2] == (0, "result=fail")
    service.default = Status(401)
    assert run_action(folder, **lenient)[:2] == (1, "result=error")
    service.default = noul_from_state
    (folder / "link.md").symlink_to("policy.json")
    commit()
    assert run_action(folder, base=base)[:2] == (1, "result=error")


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
