"""Gate folders and cascades, on a loopback service that plays two models. A state holds each one's answer."""

import asyncio
import json
import random
import shutil
import threading
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from judgevet import JudgevetError, open_gate
from judgevet.policy_json import policy_from_json
from judgevet.tuning import monitor, tune, tune_cascade
from tests.support import (
    NOUL,
    ROOT,
    Status,
    failure,
    floor,
    judgevet,
    read_lines,
    reply,
    serving,
    wait_until,
    write,
    write_lines,
)
from tests.test_mcp import session

MODELS = ("cheap", "costly")


def two_models(request):
    model = request.json["model"]
    chance = float(request.json["state"].split()[MODELS.index(model)])
    return reply({"clear": {"type": "noul", "noul": chance}}, model=model)


def population(count, seed=0):
    """Both models are calibrated. The costly one sees all that the cheap one does, and more."""
    chance = random.Random(seed)
    for number in range(count):
        truth = chance.random() < 0.7
        first, more = (chance.gauss(size if truth else -size, (2 * size) ** 0.5) for size in (2, 5))
        shares = (round(1 / (1 + 2.718 ** -(odds + 0.85)), 4) for odds in (first, first + more))
        yield {"state": f"{' '.join(map(str, shares))} {number}", "expected": {"clear": truth}}


def as_records(rows, position):
    return [
        {
            "id": at,
            "model": MODELS[position],
            "expected": row.get("expected"),
            "answers": {"clear": {"type": "noul", "noul": float(row["state"].split()[position])}},
        }
        for at, row in enumerate(rows)
    ]


@pytest.fixture
def gate(service):
    service.default = two_models
    write_lines("in.jsonl", population(700))
    write("p.json", floor(0.5))
    for model in MODELS:
        judgevet("batch", "in.jsonl", "--questions-file=q.json", f"--model={model}", f"--output={model}.jsonl")
    done = judgevet(
        "tune", "cheap.jsonl", "costly.jsonl", "--policy=p.json", "--max-error=0.06", "--output=gate", "--json"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    service.requests.clear()
    return json.loads(done.stdout)


def post(url, body):
    request = urllib.request.Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    try:
        return 200, urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def test_every_interface_runs_the_cascade_and_says_which_tier_decided(gate, service):
    expected = {
        "0.999 0.1 a": ("pass", "tier1", 1),
        "0.5 0.999 b": ("pass", "tier2", 2),
        "0.5 0.01 c": ("fail", "tier2", 2),
    }

    def ending(verdict):
        return verdict["policy"]["result"], verdict["tier"], verdict["cost"]

    async def over_mcp():
        async with session("judgevet", "mcp", "--gate=gate") as client:
            return [
                (await client.call_tool("evaluate_policy", {"state": state})).structured_content for state in expected
            ]

    write_lines("new.jsonl", [{"state": state} for state in expected])
    summary = json.loads(judgevet("batch", "new.jsonl", "--gate=gate", "--output=out.jsonl", "--json").stdout)
    assert (summary["tiers"], summary["cost"], len(service.requests)) == ({"tier1": 1, "tier2": 2}, 5, 5)
    assert (
        json.loads(judgevet("batch", "new.jsonl", "--gate=gate", "--output=out.jsonl", "--json").stdout)["asked"] == 0
    )
    assert json.loads(judgevet("replay", "out.jsonl", "--gate=gate", "--json").stdout)["tiers"] == summary["tiers"]
    with open_gate("gate") as opened, serving("--gate=gate") as server:
        ways = [
            read_lines("out.jsonl"),
            [json.loads(judgevet("--gate=gate", state, "--json").stdout) for state in expected],
            [opened.judge(state).to_json() for state in expected],
            [json.loads(post(f"{server.url}/v1/gate", {"state": state})[1]) for state in expected],
            asyncio.run(over_mcp()),
        ]
        assert [list(map(ending, verdicts)) for verdicts in ways] == [list(expected.values())] * 5
        assert post(f"{server.url}/v1/gate", {"state": "0 0 d", "policy": floor(0)})[0] == 422
        assert post(f"{server.url}/v1/systemone", {"state": "0 0 d", "questions": NOUL})[0] == 404
        assert 'judgevet_outcomes_total{outcome="fail",tier="tier2"} 1.0' in post(f"{server.url}/metrics", None)[1]
    replayed = json.loads(judgevet("replay", "cheap.jsonl", "costly.jsonl", "--gate=gate", "--json").stdout)
    assert replayed["tiers"] == gate["tiers"]
    assert replayed["wrong_pass"] / replayed["pass"] < 0.06


def test_a_tier_that_breaks_or_was_changed_gives_no_verdict(gate, service):
    for step, kind in (
        (Status(401), "auth"),
        (reply({"clear": {"type": "noul", "noul": 1}}, model="other"), "certificate"),
    ):
        for script in ([step], [two_models, step]):
            service.script = list(script)
            assert failure(judgevet("--gate=gate", "0.5 0.999 b", "--json"))["kind"] == kind
    assert failure(judgevet("--gate=gate", "--model=costly", "a", "--json"), 2)["kind"] == "usage"
    for name, old, new in (("policy-2.json", '"min": 0', '"max": 0'), ("certificate.json", "0.06", "0.01")):
        path = Path(shutil.copytree("gate", f"copy-{name}"), name)
        path.write_text(path.read_text().replace(old, new))
        with pytest.raises(JudgevetError, match="tune again"):
            open_gate(path.parent)


def test_a_formatter_that_sorts_keys_does_not_spoil_a_gate(gate):
    for path in Path("gate").glob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_bytes()), sort_keys=True))
    assert judgevet("--gate=gate", "0.5 0.999 b").returncode == 0


def test_a_costly_tier_needs_answers_only_on_the_rows_that_can_reach_it():
    rows, policy = list(population(1500)), policy_from_json(floor(0.5))
    cheap, costly = as_records(rows, 0), as_records(rows, 1)
    doubtful = [record for record, row in zip(costly, rows, strict=True) if float(row["state"].split()[0]) < 0.97]
    tuning = tune_cascade([cheap, doubtful], policy, max_error=0.04, questions=NOUL)
    assert tuning.cascade.tiers[0].gate.policy.rules[0].minimum <= 0.971
    alone = tune(cheap, policy, max_error=0.04, questions=NOUL)
    assert tuning.cascade.certificate.counts["pass"] > 1.2 * (alone.fitted.error.total if alone else 0)
    with pytest.raises(JudgevetError, match="no record of"):
        tune_cascade([cheap, costly[::2]], policy, max_error=0.04, questions=NOUL)


@pytest.mark.parametrize("bound", ["max_error", "max_disagreement"])
def test_the_bound_holds_on_the_population(bound):
    everyone = [(*map(float, row["state"].split()[:2]), row["expected"]["clear"]) for row in population(20_000, 99)]
    shares = []
    for seed in range(12):
        rows = [row if bound == "max_error" else {"state": row["state"]} for row in population(500, seed)]
        tuning = tune_cascade(
            [as_records(rows, 0), as_records(rows, 1)], policy_from_json(floor(0.5)), questions=NOUL, **{bound: 0.06}
        )
        first, last = (tier.gate.policy.rules[0] for tier in tuning.cascade.tiers)
        passes = [
            one >= first.minimum or (one >= first.review.minimum and two >= last.minimum) for one, two, _ in everyone
        ]
        wrong = sum(passed and not truth for passed, (*_, truth) in zip(passes, everyone, strict=True)) / sum(passes)
        differing = sum(passed != (two >= 0.5) for passed, (_, two, _) in zip(passes, everyone, strict=True)) / len(
            passes
        )
        shares.append(wrong if bound == "max_error" else differing)
    assert 0.015 < sum(shares) / len(shares) < max(shares) <= 0.06
    assert (
        ("wrong" in " ".join(tuning.sentences())) == ("error" in json.dumps(tuning.to_json())) == (bound == "max_error")
    )


def test_serve_takes_up_a_new_version_without_dropping_a_request_and_keeps_rows_only_on_request(gate):
    statuses, stop = [], threading.Event()

    def ask():
        while not stop.is_set():
            statuses.append(post(f"{server.url}/v1/gate", {"state": f"0.999 0.999 {len(statuses)}"})[0])

    with serving("--gate=gate", "--keep=kept.jsonl", "--keep-share=0.3") as server:
        (asking := threading.Thread(target=ask)).start()
        judgevet("tune", "cheap.jsonl", "costly.jsonl", "--policy=p.json", "--max-error=0.2", "--output=gate")
        assert "Version 2 of the gate is in service" in server.stderr.readline()
        write("gate/gate.toml", "broken")
        assert "is not in service" in server.stderr.readline()
        wait_until(lambda: len(statuses) > 100)
        stop.set()
        asking.join()
    assert set(statuses) == {200}
    assert 0.15 < len(read_lines("kept.jsonl")) / len(statuses) < 0.45
    assert Path("kept.jsonl").stat().st_mode & 0o777 == 0o600


def test_gate_folders_of_format_1_open(service):
    service.default = two_models
    with open_gate(ROOT / "tests" / "fixtures" / "gate-v1") as opened:
        assert (opened.judge("0.5 0.999 b").tier, opened.cascade.certificate.bounds) == ("tier2", {"error": 0.06})
    write("gate.toml", "judgevet_gate = 2")
    assert "later release" in failure(judgevet("--gate=.", "text", "--json"))["error"]


def test_following_the_advice_on_the_sample_saves_costly_calls():
    rows = [{"state": row["state"]} for row in population(3000)]
    cheap, costly = as_records(rows, 0), as_records(rows, 1)

    def tuned(size):
        return tune_cascade([cheap, costly[:size]], policy_from_json(floor(0.5)), max_disagreement=0.05, questions=NOUL)

    def calls(size):
        return size + (1 - size / 3000) * (tuned(size).tiers.get("tier2") or 3000)

    size = 50
    assert f"sample of {tuned(size).sample_advised:,} rows" in " ".join(tuned(size).sentences())
    while advised := tuned(size).sample_advised:
        size = advised
    assert calls(size) < 0.85 * min(calls(50), calls(2000))
    assert tuned(3000).sample_advised is None


def test_monitor_sees_the_first_tiers_answers_and_tests_the_bound_only_on_how_rows_ended(gate):
    def monitored(rows, name):
        write_lines("new.jsonl", rows)
        judgevet("batch", "new.jsonl", "--gate=gate", f"--output={name}.jsonl", f"--audit-log={name}.log")
        sources = (f"{name}.jsonl", f"{name}.tier1.jsonl", f"{name}.log")
        return [monitor(source, gate="gate") for source in sources]

    usual = monitored(population(1500, seed=1), "usual")
    assert [(each.status, each.rows, len(each.checks)) for each in usual] == [
        ("steady", 1500, checks) for checks in (1, 0, 0)
    ]
    noes = [row for row in population(2000, seed=2) if float(row["state"].split()[0]) < 0.6]
    ended, *first_tier = ({shift.aspect for shift in each.shifts} for each in monitored(noes, "shifted"))
    assert "outcome" in ended
    assert all("answer to clear" in aspects for aspects in first_tier)


def test_label_does_not_replace_a_cascade_with_one_tier(gate):
    assert (
        "later tiers" in failure(judgevet("label", "in.jsonl", "--max-error=0.1", "--output=gate", "--json"))["error"]
    )
