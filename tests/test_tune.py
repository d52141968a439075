import html
import json
import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest

from judgevet import JudgevetError, NoulAnswer, parse_questions
from judgevet.batch import replay
from judgevet.policy import PolicyAnswerError, evaluate_policy
from judgevet.policy_json import dump_policy, parse_policy, policy_from_json
from judgevet.tuning import Costs, check_certificate, tune
from tests.support import NOUL, QUESTIONS, failure, floor, judgevet, noul_from_state, reply, write, write_lines

LOOSE = policy_from_json(floor(0.5))
MIXED = policy_from_json(
    {
        "rules": [
            {"question": "clear", "pass": {"noul": {"max": 0.6}}},
            {"question": "risk", "pass": {"choice": "low", "confidence": {"min": 0.1}}},
            {"question": "quality", "pass": {"score": {"min": 1}}},
        ]
    }
)
TUNE = ("tune", "out.jsonl", "--policy", "p.json", "--output", "tuned.json")


def calibrated(count, seed=0, model="m"):
    """Two-decimal answers whose labels come true as often as they say."""
    chance = np.random.default_rng(seed)
    for number in range(count):
        noul, low = (round(chance.beta(*shape), 2) for shape in ((0.2, 0.3), (0.8, 0.15)))
        levels = chance.dirichlet([0.1, 0.2, 0.3, 0.3])
        answers = {
            "clear": {"type": "noul", "noul": noul},
            "risk": {
                "type": "choice",
                "choice": "low" if low >= 0.5 else "high",
                "confidence": round(abs(2 * low - 1), 2),
                "probabilities": {"low": low, "high": round(1 - low, 2)},
            },
            "quality": {
                "type": "score",
                "score": min(3.0, float(levels @ range(4))),
                "probabilities": dict(enumerate(levels.round(2).tolist())),
            },
        }
        labels = {"clear": chance.random() < noul, "risk": "low" if chance.random() < low else "high"}
        expected = {**labels, "quality": int(chance.choice(4, p=levels))}
        yield {"id": f"{seed}-{number}", "model": model, "answers": answers, "expected": expected}


@pytest.fixture(scope="module")
def population():
    return list(calibrated(12_000, seed=99))


@pytest.mark.parametrize("policy", [LOOSE, MIXED])
def test_both_bounds_hold_on_the_population_and_floors_only_tighten(population, policy):
    result = tune(calibrated(6000), policy, max_error=0.05, max_miss=0.05, questions=QUESTIONS)
    truth, before = (replay(population, p, questions=QUESTIONS).scores for p in (result.policy, policy))
    assert before.error.value > 0.05 >= truth.error.value > 0.02
    assert truth.miss.value <= 0.05
    assert before.passed.count > truth.passed.count
    assert truth.count("review") > 0 < truth.miss.count
    assert all(rule.review for rule in result.policy.rules)
    assert (result.holdout.rows, result.fitted.rows) == pytest.approx(
        (1500, 4500 if policy is LOOSE else 4050), abs=100
    )


def test_the_miss_bound_holds_when_misses_are_scattered_over_many_labels():
    labels = [f"l{number}" for number in range(77)]
    questions = {"q": {"type": "choice", "criteria": dict.fromkeys(labels)}}

    def draw(count, chance):
        for _ in range(count):
            truth = "l0" if chance.random() < 0.5 else str(chance.choice(labels[1:]))
            said = str(chance.choice(labels[1:])) if truth == "l0" and chance.random() < 0.15 else truth
            shares = {said: 1.0} if said == truth else {said: 0.6, "l0": 0.4}
            yield reply({"q": {"type": "choice", "choice": said, "probabilities": shares}}, expected={"q": truth})

    policy, chance = (
        policy_from_json({"rules": [{"question": "q", "pass": {"choice": "l0"}}]}),
        np.random.default_rng(0),
    )
    tuned = tune(draw(400, chance), policy, max_error=0.1, max_miss=0.05, questions=questions).policy
    assert replay(draw(3000, chance), tuned, questions=questions).scores.miss.value <= 0.05


def test_one_answer_without_probabilities_does_not_switch_the_floor_off():
    def answered(count, label, **more):
        return [reply({"risk": {"type": "choice", "choice": "low", **more}}, expected={"risk": label})] * count

    records = answered(300, "low", probabilities={"low": 1}) + answered(
        99, "high", probabilities={"low": 0.6, "high": 0.4}
    )
    policy = policy_from_json({"rules": [{"question": "risk", "pass": {"choice": "low"}}]})
    floors = [
        tune(given, policy, max_error=0.05, holdout=0, questions=QUESTIONS).policy.rules[0].min_probability
        for given in (records + answered(1, "low"), records[:300] + answered(99, "high"), answered(99, "low"))
    ]
    assert floors == [1, 0, None]


def test_the_holdouts_labels_play_no_part_and_order_and_repeats_do_not_matter():
    records = [{**record, "state_fingerprint": f"{number:032x}"} for number, record in enumerate(calibrated(1200))]
    first = tune(records, LOOSE, max_error=0.05, questions=QUESTIONS)
    spoilt = [
        {**r, "expected": {"clear": False}} if r["state_fingerprint"] in first.holdout_keys else r for r in records
    ]
    second = tune(spoilt[::-1] * 2, LOOSE, max_error=0.05, questions=QUESTIONS)
    assert (second.policy.rules, second.holdout.error.value, second.repeats.states) == (first.policy.rules, 1, 1200)
    assert tune(records, LOOSE, max_error=0.05, questions=QUESTIONS, seed=1).holdout_keys != first.holdout_keys


def alike(count, noul, label):
    return [reply({"clear": {"type": "noul", "noul": noul}}, expected={"clear": label})] * count


def test_ties_are_never_split_and_the_floor_is_readable():
    result = tune(
        alike(300, 1, True) + alike(50, 0.9731, True) + alike(99, 0.912, False), LOOSE, max_error=0.05, questions=NOUL
    )
    assert result.policy.rules[0].minimum == 0.97


def test_rare_bad_rows_are_pointed_out_and_can_be_bounded():
    records = alike(7000, 0.99, True) + alike(100, 0.7, False)
    everything = tune(records, LOOSE, max_error=0.05, questions=NOUL)
    assert (everything.fitted.leak.value, "passing everything" in everything.sentences()[1]) == (1, True)
    assert tune(records, LOOSE, max_error=0.05, max_leak=0.1, questions=NOUL).fitted.leak.value == 0


@pytest.mark.parametrize(("leak", "warned"), [(None, True), (0.1, False)])
def test_the_gate_says_when_its_certificate_let_most_bad_rows_through(service, leak, warned):
    rows = [(0.99, True)] * 7000 + [(0.7, False)] * 100
    write_lines("in.jsonl", [{"state": f"row {n} {p}", "expected": {"clear": ok}} for n, (p, ok) in enumerate(rows)])
    service.default = noul_from_state
    judgevet("batch", "in.jsonl", "--questions-file", "q.json", "--output", "out.jsonl")
    write("p.json", floor(0.5))
    tuned = judgevet(*TUNE, "--max-error", 0.05, *(("--max-leak", leak) if leak else ()))
    write("STATE.txt", "0.99")
    gated = judgevet(*shlex.split(tuned.stdout.splitlines()[-1])[1:])
    assert (gated.returncode, "says little of bad content" in gated.stdout + gated.stderr) == (0, warned)


def test_a_shortfall_says_what_would_do():
    few = tune(alike(40, 0.99, True), LOOSE, max_error=0.05, questions=NOUL)
    assert (bool(few), few.policy, few.shortfall.best) == (False, None, 0.32)
    assert tune(alike(40, 0.99, True), LOOSE, max_error=few.shortfall.best, questions=NOUL).certified
    assert tune(alike(40 + few.shortfall.more_labels, 0.99, True), LOOSE, max_error=0.05, questions=NOUL).certified
    weak = tune(alike(900, 0.99, True) + alike(100, 0.99, False), LOOSE, max_error=0.05, questions=NOUL)
    assert (weak.shortfall.more_labels, "too weak" in weak.sentences()[2]) == (None, True)
    strict = policy_from_json(floor(0.9, review=0.5))
    missed = tune(alike(900, 0.99, True) + alike(200, 0.1, True), strict, max_error=0.05, max_miss=0.05, questions=NOUL)
    assert (missed.policy, missed.shortfall.bound) == (None, "miss")


def test_costs_choose_the_cheapest_bands_and_certify_nothing():
    records = alike(100, 0.95, True) + alike(50, 0.6, True) + alike(50, 0.6, False) + alike(100, 0.1, False)

    def bands(*costs):
        result = tune(records, LOOSE, costs=Costs(*costs), holdout=0, questions=NOUL)
        assert (result.certified, result.policy.policy.certificate) == (False, None)
        return [result.fitted.count(outcome) for outcome in ("pass", "review", "fail")]

    hopeless = tune(alike(80, 0.9, True) + alike(20, 0.9, False), LOOSE, costs=Costs(100, 1, 0.5), questions=NOUL)
    assert hopeless.fitted.review.value == 1
    assert [bands(1, 10), bands(10, 1), bands(10, 10, 1), bands(10, 1, 5)] == [
        [200, 0, 100],
        [100, 0, 200],
        [100, 100, 100],
        [100, 0, 200],
    ]


@pytest.mark.parametrize(
    ("records", "policy", "says"),
    [
        ([*alike(99, 1, True), reply()], LOOSE, "1 rows lack a label"),
        ([{**r, "policy": {"result": "review"}} for r in alike(99, 1, True)], LOOSE, "picked by their outcome"),
        ([*alike(99, 1, True), reply(model="other", expected={"clear": True})], LOOSE, "mix models"),
        ([{**r, "seen_in_training": True} for r in alike(99, 1, True)], LOOSE, "trained on these rows"),
        ([reply()], LOOSE, "no row has both"),
        (alike(99, 1, True) + alike(9, 1, "unsure"), LOOSE, "'unsure' does not fit"),
        (
            alike(99, 1, True),
            policy_from_json({"rules": [{"question": "clear", "pass": {"noul": {"min": 0, "max": 1}}}]}),
            "both min and max",
        ),
    ],
)
def test_evidence_that_cannot_carry_a_bound_is_refused(records, policy, says):
    with pytest.raises(JudgevetError, match=says):
        tune(records, policy, max_error=0.05, questions=NOUL)
    if "label" in says or "picked" in says:
        assert tune(records, policy, max_error=0.05, questions=NOUL, holdout=0, assume_random=True).certified


def test_the_library_enforces_a_certificate():
    questions = parse_questions(json.dumps(NOUL))
    text = dump_policy(tune(alike(200, 0.9, True), LOOSE, max_error=0.05, questions=NOUL).policy)
    policy, answers = parse_policy(text, questions), {"clear": NoulAnswer(1)}
    assert evaluate_policy(policy, answers, model="jev-1.14.0").passed
    for model, says in ((None, "pass model="), ("jev-2", "another model")):
        with pytest.raises(PolicyAnswerError, match=says):
            evaluate_policy(policy, answers, model=model)
    assert parse_policy(text, parse_questions(json.dumps(QUESTIONS))) == policy


def test_only_clear_evidence_rejects_a_certificate():
    tuned_on = list(calibrated(1500))
    policy = tune(tuned_on, LOOSE, max_error=0.05, questions=QUESTIONS).policy
    checks = [
        check_certificate(records, policy, questions=QUESTIONS)
        for records in (tuned_on + list(calibrated(99, 1)), calibrated(999, 2))
    ]
    assert [(check.rejected, check.tuned_on) for check in checks] == [(False, True), (False, False)]
    for wrong, rejected in ((11, False), (12, True)):
        records = [{**r, "model": "m"} for r in alike(100 - wrong, 1, True) + alike(wrong, 1, False)]
        assert check_certificate(records, policy, questions=NOUL).rejected == rejected


MARKUP = "</blockquote><script>document.title='ran'</script><img src=x onerror=alert(1)> " + "long" * 80


@pytest.fixture
def labelled(service):
    service.default = noul_from_state
    write("p.json", {**floor(0.5), "description": "<i>Routing</i>"})
    rows = [(0.99, number > 1) for number in range(250)] + [(0.6, number % 2 == 0) for number in range(80)]
    write_lines(
        "in.jsonl", [{"state": f"{MARKUP} {n} {p}", "expected": {"clear": label}} for n, (p, label) in enumerate(rows)]
    )
    judgevet("batch", "in.jsonl", "--questions-file", "q.json", "--output", "out.jsonl")
    return service


def test_the_whole_loop_on_the_command_line(labelled, folder):
    refused = judgevet(*TUNE, "--max-error", 0.001)
    assert (refused.returncode, (folder / "tuned.json").exists()) == (3, False)
    failure(judgevet(*TUNE, "--max-error", 5, "--json"), 2)
    done = judgevet(*TUNE, "--max-error", 0.05)
    gate = shlex.split(done.stdout.splitlines()[-1])[1:]
    assert (done.returncode, gate[-2:]) == (0, ["--model", "jev-1.14.0"])
    assert json.loads((folder / "tuned.json").read_text())["certificate"]["provider"] == "typesafe"
    write("STATE.txt", "0.99")
    assert judgevet(*gate).returncode == 0
    write("elsewhere.json", (folder / "tuned.json").read_text().replace('"typesafe"', '"local"'))
    asked = len(labelled.requests)
    assert (
        "--provider"
        in failure(judgevet("text", "--questions-file", "q.json", "--policy", "elsewhere.json", "--json"))["error"]
    )
    assert len(labelled.requests) == asked
    check = judgevet("replay", "out.jsonl", "--policy", "tuned.json", "--check-certificate")
    assert (check.returncode, "was tuned on" in check.stdout) == (0, True)

    labelled.default = reply(model="jev-2")
    batch = ("batch", "in.jsonl", "--questions-file", "q.json", "--output", "new.jsonl")
    stale = [judgevet(*gate, "--json"), judgevet(*batch, "--policy", "tuned.json", "--json")]
    judgevet(*batch)
    stale.append(judgevet("replay", "new.jsonl", "--policy", "tuned.json", "--json"))
    tuned = (folder / "tuned.json").read_text()
    write("tuned.json", tuned.replace('"min": 0.9', '"min": 0.8'))
    stale.append(judgevet(*gate, "--dry-run", "--json"))
    assert (
        judgevet(
            "tune", "out.jsonl", "--policy", "tuned.json", "--output", "again.json", "--max-error", 0.05
        ).returncode
        == 0
    )
    write("tuned.json", tuned)
    write("q.json", {"clear": {"type": "noul", "instructions": "Is it plain?"}})
    stale.append(judgevet(*gate, "--dry-run", "--json"))
    errors = [failure(done) for done in stale]
    assert all(e["kind"] == "certificate" and "tune again, or remove the certificate" in e["error"] for e in errors)


PROBE = """<iframe src="report.html" style="width: %dpx; height: 900px" onload="
  const page = this.contentDocument, root = page.documentElement;
  document.body.textContent = JSON.stringify({title: page.title, text: page.body.innerText,
    charts: [...page.querySelectorAll('svg')].filter(chart => chart.clientWidth > 250).length,
    foreign: page.querySelectorAll('script, img, i, link').length,
    overflow: root.scrollWidth - root.clientWidth})"></iframe>"""


@pytest.mark.skipif(not shutil.which("chromium") and not os.environ.get("CI"), reason="needs chromium")
@pytest.mark.parametrize(
    ("command", "width"), [((*TUNE, "--max-error", 0.2, "--holdout", 0), 1200), (("replay", *TUNE[1:4]), 360)]
)
def test_the_report_in_a_browser(labelled, folder, command, width):
    assert judgevet(*command, "--report", "report.html", "--input", "in.jsonl", "--json").stderr == ""
    assert not re.search(r'(src|href)="[^#]', (folder / "report.html").read_text())
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--user-data-dir=profile",
    ]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    probe = (folder / write("probe.html", PROBE % width)).as_uri()
    dom = subprocess.run(["chromium", *flags, "--dump-dom", probe], capture_output=True, text=True, timeout=120).stdout
    page = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert (page["title"], page["charts"], page["foreign"], page["overflow"]) == ("judgevet report", 2, 0, 0)
    assert all(words in page["text"] for words in (MARKUP, "<i>Routing</i>", "Confusion counts", "wrong pass"))
