"""`monitor`, and the loop from its alarm to a new model."""

import json
from pathlib import Path

import pytest

from judgevet import open_gate
from judgevet.labelling import Labelling
from judgevet.policy_json import policy_from_json, policy_to_json
from judgevet.tuning import monitor, tune
from tests.labelling.rows import QUESTIONS, THREE, label_until, lists
from tests.support import NOUL, failure, floor, judgevet, read_lines, write, write_lines
from tests.test_cascades import as_records, population


@pytest.fixture
def policy(folder):
    tuned = tune(as_records(list(population(1500)), 0), policy_from_json(floor(0.5)), max_error=0.1, questions=NOUL)
    write("p.json", policy_to_json(tuned.policy))
    return tuned.policy


def live(count, change=lambda at, record: None, *, labelled=False):
    records = as_records(list(population(count, seed=5)), 0)
    for at, record in enumerate(records):
        record["expected"] = record["expected"] if labelled else None
        change(at, record)
    return write_lines("live.jsonl", records)


def monitored(*sources):
    done = judgevet("monitor", *sources, "--policy=p.json", "--questions-file=q.json", "--json", "--report=r.html")
    return done.returncode, json.loads(done.stdout)


def unable(every, since=0):
    def change(at, record):
        if at >= since and at % every == 0:
            record["answers"]["clear"] = {"type": "noul", "noul": 0.5, "cannot_tell": "unfamiliar"}

    return change


def test_a_recent_shift_is_named_and_a_small_one_is_no_alarm_however_many_rows(policy):
    assert monitor(live(40_000, unable(50)), policy=policy, questions=NOUL).status == "steady"
    status, found = monitored(live(20_000, unable(10, since=19_400)))
    assert (status, found["shifts"][0]["aspect"], found["shifts"][0]["rows"] <= 800) == (4, "cannot tell", True)
    page = Path("r.html").read_text()
    assert ("Rows that the model cannot tell" in page, "<svg" in page, "<script" in page) == (True, True, False)


def test_labels_confirm_or_break_the_bound_or_are_too_few_even_with_no_reference(policy):
    def spoil(at, record):
        record["expected"] = {"clear": record["expected"]["clear"] and at % 5 > 0}

    document = json.loads(Path("p.json").read_bytes())
    del document["certificate"]["reference"]
    write("p.json", document)
    cases = ((30, lambda *_: None), (9000, lambda *_: None), (400, spoil))
    results = [monitored(live(count, change, labelled=True)) for count, change in cases]
    verdicts = [(status, found["checks"]["error"]["verdict"], found["has_reference"]) for status, found in results]
    assert verdicts == [(0, "too few", False), (0, "confirmed", False), (3, "broken", False)]
    unlabelled = judgevet("monitor", live(500), "--policy=p.json", "--questions-file=q.json", "--json")
    assert "nothing can be checked" in failure(unlabelled)["error"]


def test_nothing_to_compare_is_an_error_and_never_steady(policy):
    other = live(50, lambda at, record: record.update(model="other"))
    command = ("monitor", other, "--questions-file=q.json", "--json")
    assert "from the certified model" in failure(judgevet(*command, "--policy=p.json"))["error"]
    assert "no certificate" in failure(judgevet(*command, "--policy", write("plain.json", floor(0.5))))["error"]


def test_from_a_shift_in_the_audit_log_to_a_new_certified_model(folder):
    with Labelling(lists(700), QUESTIONS, "gate", max_error=0.1) as work:
        label_until(work, "done")
    run = ("batch", "in.jsonl", "--gate=gate", "--output=out.jsonl", "--audit-log=audit.jsonl")
    write_lines("in.jsonl", lists(300, seed=1))
    judgevet(*run)
    assert judgevet("monitor", "audit.jsonl", "--gate=gate").returncode == 0
    write_lines("in.jsonl", lists(900, seed=2, aisles=(*THREE, "music")))
    judgevet(*run, "--keep=kept.jsonl", "--keep-share=0.3")
    for source in ("audit.jsonl", "out.jsonl"):
        done = judgevet("monitor", source, "--gate=gate", "--report=r.html")
        assert (done.returncode, "cannot tell" in done.stdout) == (4, True)

    kept = read_lines("kept.jsonl")
    for_review = {row["state"] for row in kept if "judgevet_selection" in row}
    questions = {"aisle": {**QUESTIONS["aisle"], "criteria": dict.fromkeys((*THREE, "music"))}}
    with Labelling(kept, questions, "gate", max_error=0.1) as work:
        assert {task.state for task in work.next()} <= for_review
        label_until(work, "check")
        assert for_review.isdisjoint(task.state for task in work.next(100))
        assert label_until(work, "done").stage == "done"
    with open_gate("gate") as gate:
        assert gate.judge("harps, oboes, drums, tubas, cellos").response.choices["aisle"].choice == "music"
