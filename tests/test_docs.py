"""The docs' examples, run. A `sh` or `python` block is run as written, less any installing; a `shell` block is not."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support import ALL_MODELS, BIN, ROOT, serving, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
INSTALLING = re.compile(r'^(python3\.14 -m venv .*)?pip install "\.\[[a-z,]+\]"( && )?', re.MULTILINE)
# A fail or a review is a verdict. Only a broken command fails the test.
PRELUDE = 'set -e\njudgevet() { command judgevet "$@" || { s=$?; [ $s = 3 ] || [ $s = 4 ] || exit $s; }; }\n'


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(("status", "runs"), [(0, True), (3, True), (4, True), (1, False), (127, False), (139, False)])
def test_an_example_whose_command_crashes_or_is_not_found_fails(folder, status, runs):
    os.chmod(write("judgevet", f"#!/bin/sh\nexit {status}\n"), 0o755)
    done = subprocess.run(["/bin/bash", "-c", f"{PRELUDE}judgevet\ntrue"], env={"PATH": str(folder)})
    assert (done.returncode == 0) == runs


@pytest.fixture(scope="module")
def hosted():
    with serving("--provider", "judgevet.testing:FakeSystemOnePort") as server:
        yield server.url


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh") or blocks(p, "python")], ids=lambda p: p.name)
def test_examples_run(page, hosted, folder):
    if page.name == "images.md" and not ALL_MODELS:
        pytest.skip("downloads a large model")
    shutil.copytree(ROOT / "examples", "examples")
    environment = {**os.environ, "TYPESAFE_BASE_URL": hosted, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    code = "\n".join(blocks(page, "python"))
    python = [sys.executable, *(["-m", "pytest"] if "def test_" in code else []), write("test_page.py", code)]
    for command in (["bash", "-c", PRELUDE + INSTALLING.sub("", "\n".join(blocks(page, "sh")))], python):
        done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=900)
        assert done.returncode == 0, done.stdout + done.stderr
        if page.name == "README.md" and command[0] == "bash":
            assert (done.stderr.count("Policy: PASS"), "Certified: with 95%" in done.stdout) == (2, True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_json_parses_and_links_lead_somewhere(page):
    for block in blocks(page, "json"):
        assert json.loads(block)
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles], anchor
