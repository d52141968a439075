"""Scratch git repositories."""

import os
import subprocess
from pathlib import Path

from tests.support import noul_from_state, write

LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n"


def git(*arguments, cwd="."):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True).stdout.strip()


def commit(files=None, cwd="."):
    for name, content in (files or {}).items():
        Path(cwd, name).parent.mkdir(parents=True, exist_ok=True)
        write(Path(cwd, name), content)
    git("add", "--all", cwd=cwd)
    git("commit", "--allow-empty", "--message", "Change", cwd=cwd)
    return git("rev-parse", "HEAD", cwd=cwd)


def start_repository(service):
    """In the working folder. A file passes if it ends in a number of 0.8 or more."""
    service.default = noul_from_state
    git("init", "--initial-branch=main")
    os.rename("q.json", "questions.json")
    os.rename("p.json", "policy.json")
    return commit({"old.md": "unchanged 0.1"})
