"""An answer marked "cannot tell" never passes, and keeps its mark through every interface."""

import asyncio
import csv
import json
from pathlib import Path

import pytest
import typesafe_sdk
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from judgevet import ChoiceAnswer, NoulAnswer, ScoreAnswer, cannot_tell, parse_questions
from judgevet.batch import replay, to_frame
from judgevet.judge import judge
from judgevet.policy import evaluate_policy
from judgevet.policy_json import parse_policy, policy_from_json
from judgevet.testing import FakeSystemOnePort
from judgevet.tuning import Costs, tune
from tests.support import (
    ANSWERS,
    NOUL,
    QUESTIONS,
    failure,
    floor,
    judgevet,
    noul_from_state,
    read_lines,
    reply,
    serving,
    write,
    write_lines,
)
from tests.test_mcp import session
from tests.test_serve import post
from tests.test_tune import calibrated

TYPED = parse_questions(json.dumps(QUESTIONS))
GATE = ("text", "--questions-file=q.json", "--policy=p.json")
BATCH = ("batch", "in.jsonl", "--questions-file=q.json", "--output=out.jsonl")
UNABLE = reply({"clear": {"type": "noul", "noul": 0.99, "cannot_tell": "language"}})
SURE = {
    "clear": (NoulAnswer(0.5), {"noul": {"max": 0.5}}),
    "risk": (ChoiceAnswer("high", 1.0, {"high": 1.0}), {"choice": {"not_in": []}}),
    "quality": (ScoreAnswer(1.5), {"score": {"min": 0}}),
}


@given(st.sampled_from(list(SURE)), st.text(min_size=1), st.booleans())
def test_it_never_passes_whatever_its_numbers_or_reason(name, reason, reviewed):
    answer, predicate = SURE[name]
    rule = {"question": name, "pass": predicate, **({"review": predicate} if reviewed else {})}
    policy = parse_policy(json.dumps({"rules": [rule]}), TYPED)
    assert evaluate_policy(policy, {name: answer}).passed
    for marked in (replace(answer, cannot_tell=reason), cannot_tell(TYPED[name], reason)):
        report = evaluate_policy(policy, {name: marked})
        assert report.result == ("review" if reviewed else "fail")
        assert report.rules[0].detail.startswith("cannot tell (")
        assert report.rules[0].detail.isprintable()


def test_its_numbers_are_made_flat():
    marked = {name: replace(answer, cannot_tell="refused") for name, (answer, _) in SURE.items()}
    answers = judge(FakeSystemOnePort(answers=marked), "text", QUESTIONS).response.answers
    assert answers["risk"].probabilities == {"low": 0.5, "high": 0.5}
    assert (answers["quality"].score, answers["quality"].confidence, answers["risk"].confidence) == (1.5, 0, 0)


@pytest.mark.parametrize("mark", [True, False, "", 3, {}])
def test_a_mark_that_is_no_reason_gives_no_verdict(service, mark):
    service.default = reply({"clear": {**ANSWERS["clear"], "cannot_tell": mark}})
    assert failure(judgevet(*GATE, "--json"))["kind"] == "response"


def test_the_gate_gives_the_reason_and_the_cache_and_the_audit_log_keep_it(service):
    assert "cannot_tell" not in judgevet(*GATE, "--json").stdout
    service.default = UNABLE
    kept = ("--cache=cache.db", "--audit-log=audit.jsonl")
    shown = judgevet(*GATE, *kept)
    assert (shown.returncode, "0.99" in shown.stdout) == (3, False)
    assert all("cannot tell (language)" in text and "translate" in text for text in (shown.stdout, shown.stderr))
    write("p.json", floor(0.8, review=0.7))
    cached = judgevet(*GATE, *kept, "--json")
    answer = json.loads(cached.stdout)["answers"]["clear"]
    assert (cached.returncode, answer["noul"], answer["cannot_tell"], len(service.requests)) == (4, 0.5, "language", 2)
    assert [line["answers"]["clear"]["cannot_tell"] for line in read_lines("audit.jsonl")] == ["language"] * 2


def test_records_exports_frames_and_summaries_carry_it(service):
    service.default = lambda request: UNABLE if request.json["state"] == "Hallo" else noul_from_state(request)
    write_lines("in.jsonl", [{"state": state} for state in ("Hello 0.9", "Hallo", "Hello 0.1")])
    plain = judgevet(*BATCH)
    assert "1 row: cannot tell (language)" in plain.stdout
    assert read_lines("out.jsonl")[1]["answers"]["clear"]["cannot_tell"] == "language"
    frame = to_frame("out.jsonl")
    assert frame["answer.clear"].isna().tolist() == [False, True, False]
    assert "cannot tell (language)" in frame["judgevet_detail"][1]
    summary = json.loads(judgevet(*BATCH, "--policy=p.json", "--export=out.csv", "--json").stdout)
    assert (summary["pass"], summary["fail"], summary["cannot_tell"]) == (1, 2, 1)
    assert summary["cannot_tell_reasons"] == {"language": 1}
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["answer.clear"] for row in rows] == ["yes", "cannot tell", "no"]


def test_both_servers_carry_it(service):
    service.default = lambda request: reply(dict.fromkeys(request.json["questions"], UNABLE["answers"]["clear"]))
    with serving() as server:
        assert post(server).json["answers"]["clear"] == {"type": "noul", "noul": 0.5, "cannot_tell": "language"}
        gated = post(server, {"state": "Hallo", "questions": NOUL, "policy": floor(0.5)}, "/v1/gate")
        assert gated.json["policy"]["result"] == "fail"
        with typesafe_sdk.TypeSafeClient(api_key="none", base_url=server.url) as client:
            assert client.system_one(state="Hallo", questions=NOUL).answers["clear"].noul == 0.5

    async def ask():
        async with session("judgevet-mcp") as client:
            return await client.call_tool("ask_noul", {"state": "Hallo", "instruction": "Well?"})

    assert asyncio.run(ask()).structured_content["cannot_tell"] == "language"


@pytest.mark.parametrize(
    "rule",
    [
        {"question": "clear", "pass": {"noul": {"max": 0.6}}},
        {"question": "clear", "pass": {"noul": {"min": 0.5}}, "review": {"noul": {"min": 0}}},
        {"question": "risk", "pass": {"choice": "low"}},
        {"question": "quality", "pass": {"score": {"min": 1}}},
    ],
)
@pytest.mark.parametrize(
    "goal", [{"max_error": 0.1, "max_miss": 0.1}, {"costs": Costs(wrong_pass=10, wrong_fail=5, review=1)}]
)
def test_tuning_counts_it_as_no_pass_and_no_miss(rule, goal):
    records = list(calibrated(1500))
    for record in records[::3]:
        record["answers"] = {name: {**answer, "cannot_tell": "refused"} for name, answer in record["answers"].items()}
    tuned = tune(records, policy_from_json({"rules": [rule]}), questions=QUESTIONS, holdout=0, **goal)
    marked = replay(records[::3], tuned.policy, questions=QUESTIONS)
    assert (marked.outcomes, marked.cannot_tell) == ({"review": 500}, 500)
    assert tuned.fitted.passed.count > 100
    assert max(tuned.fitted.error.value, tuned.fitted.miss.value) <= 0.1
