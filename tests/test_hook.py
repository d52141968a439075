"""The hook, as pre-commit installs and runs it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.repositories import LFS_POINTER, commit, git, start_repository
from tests.support import BIN, ROOT, image_bytes, write

RULES = ["--questions-file", "questions.json", "--policy", "policy.json"]


@pytest.fixture(scope="module")
def hooks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hooks")
    for name in ("src", "integrations"):
        shutil.copytree(ROOT / name, folder / name)
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    git("init", cwd=folder)
    return {"repo": str(folder), "rev": commit(cwd=folder)}


@pytest.fixture
def pre_commit(hooks, service):
    start_repository(service)

    def run(**settings):
        git("add", "--all")
        config = write(".git/hooks.yaml", {"repos": [{**hooks, "hooks": [{"id": "judgevet", **settings}]}]})
        environment = {**os.environ, "PRE_COMMIT_HOME": f"{hooks['repo']}/cache"}
        command = [BIN / "pre-commit", "run", "--config", config]
        return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=280)

    return run


@pytest.mark.parametrize(("last", "status"), [("0.9", 0), ("0.2", 1)])
def test_the_staged_files_are_gated_whatever_their_names(pre_commit, service, last, status):
    write("-", "dash 0.9")
    write("--dry-run", f"option {last}")
    done = pre_commit()
    assert (done.returncode, "exit code: 3" in done.stdout) == (status, status == 1), done.stdout
    assert sorted(service.states) == ["dash 0.9", f"option {last}"]


def test_text_that_looks_binary_is_gated_and_images_are_not(pre_commit, service):
    Path("NOTES").write_text("wide 0.1", encoding="utf-16")
    write("log.unknown", "\x01control 0.2")
    Path("logo.png").write_bytes(image_bytes())
    assert "exit code: 3" in pre_commit().stdout
    assert sorted(service.states) == ["\x01control 0.2", "wide 0.1"]


@pytest.mark.parametrize(
    ("args", "says"),
    [
        (RULES, "end the hook's args"),
        ([*RULES[:2], "--"], "name no policy"),
        ([*RULES, "--dry-run", "--"], "would judge nothing"),
        (["--help", *RULES, "--"], "would judge nothing"),
    ],
)
def test_args_that_could_pass_a_file_unjudged_are_refused(pre_commit, args, says):
    write("--dry-run", "option 0.1")
    done = pre_commit(args=args)
    assert (done.returncode, says in done.stdout) == (1, True)


def test_a_link_is_followed_only_to_a_tracked_file(pre_commit, service):
    commit({".gitignore": ".env", ".env": "private 0.9", "notes.txt": "notes 0.1"})
    os.symlink("notes.txt", "a.md")
    assert "exit code: 3" in pre_commit(files=r"\.md$").stdout
    os.symlink(".env", "b.md")
    done = pre_commit(files=r"\.md$")
    assert (done.returncode, "'b.md' is a link" in done.stdout, service.states) == (1, True, ["notes 0.1"])


def test_an_lfs_pointer_is_not_judged(pre_commit, service):
    write("large.md", LFS_POINTER.format("a" * 64))
    done = pre_commit(types=["markdown"])
    assert (done.returncode, "LFS pointer" in done.stdout, service.states) == (1, True, [])
