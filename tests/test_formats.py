"""Files that a released version wrote. They are never regenerated: every later release has to open them."""

import json
import math
import shutil
import sqlite3
from contextlib import closing

import msgspec
import pytest

from judgevet import AnswerCache, JudgevetError, JudgmentRecord, SpendCap, parse_questions, wrap
from judgevet.batch import Records, read_rows, replay_rows, run_batch
from judgevet.gates.keeping import Keeper
from judgevet.items import Item
from judgevet.policy import evaluate_policy
from judgevet.policy_json import dump_policy, parse_policy
from judgevet.testing import FakeSystemOnePort
from tests.support import QUESTIONS, ROOT, read_lines, write

FIRST_NOUL = 0.06774686558501342
TYPED = parse_questions(json.dumps(QUESTIONS))


@pytest.fixture(autouse=True)
def stored(folder):
    shutil.copytree(ROOT / "tests/fixtures", folder, dirs_exist_ok=True)


@pytest.fixture
def policy_text(folder, stored):
    return (folder / "policy-v1.json").read_text()


def test_a_certified_policy_opens_and_is_still_enforced(policy_text):
    policy, answers = parse_policy(policy_text, TYPED), FakeSystemOnePort().system_one("first", TYPED).answers
    assert dump_policy(policy) == policy_text
    assert len(evaluate_policy(policy, answers, model="jev-latest").rules) == 3
    reworded = parse_questions(json.dumps(QUESTIONS).replace("How good", "How fine"))
    stale = {
        "another model": lambda: evaluate_policy(policy, answers, model="jev-2"),
        "pass model=response.model": lambda: evaluate_policy(policy, answers),
        "wording has changed": lambda: parse_policy(policy_text, reworded),
        "rules have changed": lambda: parse_policy(policy_text.replace('"min": 0.1', '"min": 0.2', 1), TYPED),
        "not as tune wrote it": lambda: parse_policy(policy_text.replace('"error": 0.1,', ""), TYPED),
    }
    for says, use in stale.items():
        with pytest.raises(JudgevetError, match=says) as raised:
            use()
        assert raised.value.kind == "certificate"


def test_records_replay_and_resume_without_a_request(policy_text):
    policy = parse_policy(policy_text, TYPED)
    results = list(replay_rows("records-v1.jsonl", policy))
    saved = [record.get("policy", {}).get("result", "error") for record in read_lines("records-v1.jsonl")]
    assert ([result.outcome for result in results], results[0].rule_results[0].answer.noul) == (saved, FIRST_NOUL)
    port = FakeSystemOnePort()
    run_batch(["spare", {"state": {"note": "Grüße", "n": 1.5}}, "first"], QUESTIONS, port, output="records-v1.jsonl")
    assert port.calls == []


def test_a_cache_answers():
    with AnswerCache("cache-v1.db", days=math.inf) as cache:
        response = wrap(FakeSystemOnePort(), cache=cache, spend_cap=SpendCap(0)).system_one("first", QUESTIONS)
    assert (response.cached, response.answers["clear"].noul) == (True, FIRST_NOUL)


def test_an_audit_log_reads_as_records(folder):
    good, bad = msgspec.json.Decoder(JudgmentRecord).decode_lines((folder / "audit-v1.jsonl").read_bytes())
    assert (good.answers["clear"].noul, bad.status_code, bad.schema_version) == (FIRST_NOUL, 503, 1)


def test_kept_rows_read_as_an_input_and_can_be_added_to():
    Keeper("kept-v1.jsonl").consider(Item("A third."), "review")
    assert [(row.state, row.selection) for row in read_rows("kept-v1.jsonl")][:2] == [
        ("My invoice is wrong again.", None),
        ({"subject": "Lost key"}, "review"),
    ]
    assert read_lines("kept-v1.jsonl")[2]["state"] == "A third."


def test_a_later_format_is_refused_and_not_misread():
    write("records-v1.jsonl.meta.json", {"judgevet_records": 2})
    with closing(sqlite3.connect("cache-v1.db")) as db:
        db.execute("PRAGMA user_version = 2")
    for open_it in (lambda: Records("records-v1.jsonl"), lambda: AnswerCache("cache-v1.db")):
        with pytest.raises(JudgevetError, match="upgrade judgevet"):
            open_it()
