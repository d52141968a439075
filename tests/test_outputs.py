"""One rule for every output: it replaces only a file of its own kind, and never erases what a person typed."""

import csv
import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from judgevet import AnswerCache, JsonlAuditSink, JudgevetError
from judgevet.policy_json import policy_from_json
from judgevet.tuning import write_report
from tests.support import ROOT, failure, floor, judgevet, noul_from_state, read_lines, write

BATCH = ("batch", "in.csv", "--questions-file", "q.json", "--label", "clear=ok", "--output", "out.jsonl", "--json")
REPLAY = ("replay", "out.jsonl", "--policy", "p.json", "--json")
TUNE = ("tune", "out.jsonl", "--policy", "p.json", "--max-error", 0.5, "--holdout", 0, "--assume-random", "--json")
WITH_INPUT = ("--input", "in.csv", "--label", "clear=ok")
WRITERS = {
    "report": (*REPLAY, "--report"),
    "tune's report": (*TUNE, "--output", "t.json", "--report"),
    "policy": (*TUNE, "--output"),
    "audit log": (*BATCH, "--audit-log"),
    "cache": (*BATCH, "--cache"),
    "records": (*BATCH[:-3], "--json", "--output"),
}


@pytest.fixture
def saved(service):
    service.default = noul_from_state
    rows = "".join(f"t{number},row {number} 0.9,{'yes' if number else ''}\n" for number in range(40))
    write("in.csv", f"id,text,ok\n{rows}")
    assert judgevet(*BATCH).returncode == 0
    return service


@pytest.mark.parametrize("writer", WRITERS)
def test_an_output_replaces_its_own_kind_and_nothing_else(saved, writer):
    for _ in range(2):
        assert judgevet(*WRITERS[writer], "own.out").returncode == 0
    others = {
        "labels": "id,text,label\n1,hello,yes\n",
        "a byte": "x",
        "a page": "<!doctype html><title>Mine</title>",
        "questions": Path("q.json").read_text(),
        "a typed policy": json.dumps(floor(0.3)),
        "rows": '{"id": 1, "state": "hello"}\n',
    }
    for content in others.values():
        write("mine.out", content)
        assert failure(judgevet(*WRITERS[writer], "mine.out"))["kind"] == "output"
        assert Path("mine.out").read_text() == content


def test_the_library_keeps_the_same_rule(saved):
    for use in (JsonlAuditSink, AnswerCache, lambda path: write_report(path, "out.jsonl", policy_from_json(floor(0)))):
        for path in ("in.csv", "out.jsonl"):
            before = Path(path).read_bytes()
            with pytest.raises(JudgevetError):
                use(path)
            assert Path(path).read_bytes() == before


@pytest.mark.parametrize(
    "edit", [{"description": "mine"}, {"certificate": {}, "rules": floor(0.95)["rules"]}], ids=["a note", "the rules"]
)
def test_a_tuned_policy_that_was_edited_is_kept(saved, edit):
    judgevet(*TUNE, "--output", "t.json")
    write("t.json", json.loads(Path("t.json").read_text()) | edit)
    assert "would erase" in failure(judgevet(*TUNE, "--output", "t.json"))["error"]
    assert judgevet("replay", "out.jsonl", "--policy", "t.json").returncode in (0, 3)


def test_a_stored_certified_policy_is_tunes_own_kind(saved):
    shutil.copy(ROOT / "tests/fixtures/policy-v1.json", "t.json")
    assert judgevet(*TUNE, "--output", "t.json").returncode == 0


def retype(path, change, **dialect):
    with open(path, encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    rows[0] |= change
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


@pytest.mark.parametrize(
    "change",
    [
        {"ok": "no"},
        {"expected.clear": "no"},
        {"expected.dropped": "yes"},
        {"notes": "ask legal"},
        {"": "in a column with no name"},
        {"text": "corrected"},
        {"answer.clear": "no"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_whatever_was_typed_into_a_csv_export_is_kept(saved, change):
    export = (*REPLAY, *WITH_INPUT, "--output", "e.csv")
    judgevet(*export)
    retype("e.csv", change, delimiter=";")
    before = Path("e.csv").read_bytes()
    assert "would erase" in failure(judgevet(*export))["error"]
    assert Path("e.csv").read_bytes() == before


def test_an_export_that_was_only_saved_again_or_whose_edits_are_kept_is_replaced(saved):
    export = (*REPLAY, *WITH_INPUT, "--output", "e.csv")
    judgevet(*export)
    retype("e.csv", {}, delimiter=";")
    assert judgevet(*export, "--sample", 3).returncode == 0
    judgevet(*export)
    retype("e.csv", {"ok": "No"})
    write("in.csv", Path("in.csv").read_text().replace("row 0 0.9,", "row 0 0.9,no"))
    judgevet(*BATCH)
    write("p.json", floor(0.95))
    assert judgevet(*export).returncode == 3


@pytest.mark.parametrize("name", ["e.json", "e.jsonl", "out.jsonl"])
@pytest.mark.parametrize("typed", ['"expected":{"clear":"no"}', '"note":"ask legal"'])
def test_what_was_typed_into_records_is_kept(saved, name, typed):
    command = BATCH if name == "out.jsonl" else (*REPLAY, "--output", name)
    judgevet(*command)
    edited = write(name, Path(name).read_text().replace('{"id":"t0",', f'{{"id":"t0",{typed},'))
    assert "would erase" in failure(judgevet(*command))["error"]
    assert typed in Path(edited).read_text()
    if "expected" in typed:
        write("in.csv", Path("in.csv").read_text().replace("row 0 0.9,", "row 0 0.9,N"))
        assert [judgevet(*again).returncode for again in (BATCH, command)] == [0, 0]


def test_no_failure_goes_missing_when_pre_commit_splits_the_files(service):
    service.default = noul_from_state
    hook = ("batch", "--files", "--questions-file=q.json", "--policy=p.json", "--export=junit.xml", "--export=e.csv")

    def totals(*files, options=()):
        judgevet(*hook, *options, "--", *files, env={"PRE_COMMIT": "1"})
        suite = ElementTree.parse("junit.xml").find("testsuite")
        return int(suite.get("tests")), int(suite.get("failures"))

    assert totals(write("bad.md", "bad 0.1"), write("a.md", "a 0.9")) == (2, 1)
    assert totals(write("b.md", "b 0.9")) == (3, 1)
    assert (len(service.requests), "bad.md" in Path("e.csv").read_text()) == (3, True)
    assert totals(write("bad.md", "mended 0.9")) == (3, 0)
    os.remove("a.md")
    assert totals("b.md") == (2, 0)
    assert [totals(name, options=["--output=out.jsonl"]) for name in ("b.md", "bad.md")] == [(1, 0), (2, 0)]
    assert len(read_lines("out.jsonl")) == 2


def test_annotations_are_written_whatever_the_encoding_of_stdout(service):
    service.default = noul_from_state
    hook = ("batch", "--files", "--questions-file=q.json", "--policy=p.json", "--github", write("議事録.md", "0.1"))
    done = judgevet(*hook, env={"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, done.stdout.split(",")[0]) == (3, "::error file=議事録.md")
