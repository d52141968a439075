"""A certificate is true for the rows as they really are, and is refused wherever it does not apply."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from judgevet import HTTPSystemOneAdapter, JudgevetError, NoulAnswer, SystemOneResponse, Usage, parse_questions, wrap
from judgevet.batch import replay, run_batch
from judgevet.judge import judge
from judgevet.policy_json import parse_policy, policy_from_json, policy_to_json
from judgevet.tuning import check_certificate, tune
from tests.support import NOUL, QUESTIONS, ROOT, Service, Status, failure, floor, judgevet, reply, write, write_lines

LOOSE = policy_from_json(floor(0.5))
TYPED = parse_questions(json.dumps(NOUL))
BATCH = ("batch", "in.jsonl", "--questions-file", "q.json", "--output", "out.jsonl")


class Sure:
    def __init__(self, model="jev-latest"):
        self.model = model

    def system_one(self, state, questions, model):
        return SystemOneResponse(self.model, Usage(), {"clear": NoulAnswer(0.99)})


class AlsoSure(Sure):
    pass


def texts(count, seed=0, words=10):
    chance = random.Random(seed)
    return [" ".join(f"w{chance.randrange(5000)}" for _ in range(words)) for _ in range(count)]


def labelled(states, label=True):
    return [{"state": state, "expected": {"clear": label}} for state in states]


def tuned(rows, port=None, name="out.jsonl", **options):
    run_batch(rows, NOUL, port or Sure(), output=name)
    return tune(name, LOOSE, max_error=0.05, holdout=0, **options)


def test_one_wrong_state_counts_as_often_as_it_occurs(folder):
    rows = labelled(texts(400)) + labelled(["the same"] * 400, False)
    assert tuned(rows[:401]).certified
    assert not tuned(rows).certified


def test_one_right_state_cannot_outvote_the_others(folder):
    result = tuned(labelled(["the same"] * 3000) + labelled(texts(100)) + labelled(texts(30, 1), False))
    assert (result.certified, result.repeats.rows, result.repeats.states) == (False, 3130, 131)


COPIES = {
    "case": lambda text, n: text.upper() if n % 2 else text.title() + " " * n,
    "punctuation": lambda text, n: text.replace(" ", ", " if n % 2 else " - ") + "!" * n,
    "a prefix": lambda text, n: f"Re: [ticket {n}] {text}",
    "a form letter": lambda text, n: f"Dear name{n}, {text} on day{n} {text[::-1]} from sender{n}",
    "an object": lambda text, n: {"received": n, "body": text},
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_near_copies_are_no_further_evidence_unless_the_draw_is_vouched_for(folder, copy):
    result = tuned(labelled(copy(text, n) for text in texts(30, words=14) for n in range(10)))
    assert (result.certified, result.repeats.states) == (False, 30)
    assert "`assume_random`" in result.sentences()[-1]
    assert tune("out.jsonl", LOOSE, max_error=0.05, holdout=0, assume_random=True).certified


def test_a_footer_that_all_rows_share_does_not_make_them_copies(folder):
    (footer,) = texts(1, seed=9, words=150)
    assert tuned(labelled(f"{text} {footer}" for text in texts(200, words=6))).repeats.states == 200


def test_copies_share_a_side_of_the_holdout_and_keep_it_when_labels_are_added(folder):
    def held_out(states):
        run_batch(labelled(states), NOUL, Sure(), output="out.jsonl")
        keys = tune("out.jsonl", LOOSE, max_error=0.05).holdout_keys
        return [json.loads(line)["state_fingerprint"] in keys for line in Path("out.jsonl").read_text().splitlines()]

    first = held_out([*texts(200), *(text.upper() for text in texts(200))])
    assert (first[:200] == first[200:], 30 < sum(first[:200]) < 70) == (True, True)
    assert held_out([*texts(200), *(text.upper() for text in texts(200)), *texts(300, 1)])[:400] == first


def test_every_label_of_a_state_counts_and_the_conflict_is_reported(folder):
    policy = tuned(labelled(texts(200))).policy
    disputed = [row for text in texts(20, 1) for label in (True, False, False) for row in labelled([text], label)]
    run_batch(disputed, NOUL, Sure(), output="new.jsonl")
    check = check_certificate("new.jsonl", policy)
    assert (check.rejected, check.shares["error"].count, len(check.repeats.conflicts)) == (True, 40, 20)
    assert "conflicting labels: 20" in check.sentences()[-1]
    result = tuned(labelled(texts(200)) + disputed)
    assert (result.certified, result.to_json()["repeats"]["conflicts"][:2]) == (False, [202, 205])


def test_unlabelled_rows_shape_the_cuts_and_are_never_counted(folder):
    result = tuned(labelled(texts(200)) + [{"state": text} for text in texts(500, 1)], assume_random=True)
    assert (result.policy.policy.certificate.counts["rows"], result.left_out) == (200, {"missing_label": 500})


def test_a_large_shortfall_points_to_training_first(folder):
    rows = labelled(texts(573)) + labelled(texts(27, 1), False)
    advice = " ".join(tuned(rows).sentences())
    assert advice.index("`train`") < advice.index("more labels")
    assert "`train`" not in " ".join(tuned(rows[:50]).sentences())


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('"error": 0.1', '"error": 0.001'),
        ('"error": 0.1', '"error": 0.08'),
        ('"miss": 0.1', '"miss": 0.05'),
        ('"miss": 0.1', '"miss": 0.1, "leak": 0.01'),
        ('"confidence": 0.95', '"confidence": 0.9999'),
        ('"pass": 377', '"passes": 377'),
    ],
)
def test_a_stored_certificate_is_refused_once_its_counts_do_not_support_it(before, after):
    text = (ROOT / "tests/fixtures/policy-v1.json").read_text().replace(before, after)
    with pytest.raises(JudgevetError, match="counts do not support") as raised:
        parse_policy(text, parse_questions(json.dumps(QUESTIONS)))
    assert raised.value.kind == "certificate"


@given(st.integers(1, 20_000), st.floats(0, 0.2), st.sampled_from([0.01, 0.05, 0.1]))
def test_counts_support_just_what_the_exact_binomial_test_proves(rows, share, bound):
    document = json.loads((ROOT / "tests/fixtures/policy-v1.json").read_text())
    document["certificate"] |= {"bounds": {"error": bound}, "counts": {"pass": rows, "wrong_pass": int(rows * share)}}
    try:
        accepted = bool(parse_policy(json.dumps(document), parse_questions(json.dumps(QUESTIONS))))
    except JudgevetError:
        accepted = False
    assert accepted == (binom.cdf(int(rows * share), rows, bound) <= 0.05)


def test_even_a_small_edit_of_a_new_certificate_is_refused_and_a_policy_that_never_fails_needs_no_counts(folder):
    document = policy_to_json(tuned(labelled(texts(200)), max_miss=0.001).policy)
    assert parse_policy(json.dumps(document), TYPED).policy.certificate.bounds["miss"] == 0.001
    document["certificate"]["bounds"]["error"] = 0.045
    with pytest.raises(JudgevetError, match="not those that tune wrote"):
        parse_policy(json.dumps(document), TYPED)


def test_a_certificate_holds_on_its_own_provider_only(service):
    service.default = reply(model="jev-latest")
    write_lines("in.jsonl", labelled(texts(200)))
    judgevet(*BATCH)
    assert judgevet("tune", "out.jsonl", "--policy=p.json", "--max-error=0.05", "--output=t.json").returncode == 0
    gate = ("text", "--questions-file", "q.json", "--policy", "t.json", "--json")
    assert judgevet(*gate).returncode == 0

    other = Service()
    other.default = reply(model="jev-latest")
    elsewhere = [
        ("--base-url", other.url),
        ("--provider", "llamacpp", "--base-url", service.url),
        ("--provider", "judgevet.testing:FakeSystemOnePort"),
    ]
    for options in elsewhere:
        assert failure(judgevet(*gate, *options))["kind"] == "certificate"
        batch = judgevet(*BATCH[:-1], "new.jsonl", "--policy", "t.json", "--json", *options)
        assert failure(batch)["kind"] == "certificate"
    assert other.requests == []
    judgevet(*BATCH[:-1], "other.jsonl", *elsewhere[0])
    assert failure(judgevet("replay", "other.jsonl", "--policy", "t.json", "--json"))["kind"] == "certificate"
    assert "cannot mix models or providers" in failure(judgevet(*BATCH, *elsewhere[0], "--json"))["error"]
    policy = parse_policy(Path("t.json").read_text(), TYPED)
    assert judge(wrap(HTTPSystemOneAdapter()), "text", NOUL, policy=policy)
    other.close()


def test_records_that_were_copied_alone_still_know_who_answered(folder):
    run_batch(["text"], NOUL, Sure(), output="out.jsonl")
    copies = [write(name, Path("out.jsonl").read_text()) for name in ("same.jsonl", "other.jsonl")]
    assert run_batch(["text"], NOUL, Sure(), output=copies[0]).asked == 0
    with pytest.raises(JudgevetError, match="cannot mix"):
        run_batch(["text"], NOUL, AlsoSure(), output=copies[1])


def test_an_applications_providers_are_told_apart_too(folder):
    policy = tuned(labelled(texts(200))).policy
    assert judge(Sure(), "text", NOUL, policy=policy)
    for use in (
        lambda: judge(AlsoSure(), "text", NOUL, policy=policy),
        lambda: run_batch(["text"], NOUL, AlsoSure(), output="out.jsonl"),
    ):
        with pytest.raises(JudgevetError, match="provider"):
            use()


def test_a_local_models_certificate_holds_whoever_serves_it(service):
    policy = tuned(labelled(texts(200)), Sure("local-trained-0123")).policy
    service.default = reply(model="local-trained-0123")
    assert judge(HTTPSystemOneAdapter(), "text", NOUL, policy=policy)


@pytest.mark.parametrize("top", [0, 0.01])
def test_probabilities_that_account_for_nothing_are_no_answer(service, top):
    labels = [f"l{number}" for number in range(200)]
    questions = {"q": {"type": "choice", "criteria": dict.fromkeys(labels)}}
    policy = policy_from_json({"rules": [{"question": "q", "pass": {"choice": "l0"}}]})

    def answered(share):
        shares = {**dict.fromkeys(labels, 0), "l0": share}
        return reply({"q": {"type": "choice", "choice": "l0", "probabilities": shares}})

    assert replay([answered(top), answered(0.4)], policy, questions=questions).outcomes == {"error": 1, "pass": 1}
    service.default = Status(200, answered(top))
    assert failure(judgevet("text", json.dumps(questions), "--json"))["kind"] == "response"
