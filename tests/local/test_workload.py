"""The limit on one request's work, in real runs and in dry runs."""

import json

import pytest

from judgevet import parse_questions
from judgevet.local import LocalProvider
from judgevet.providers.cancellation import Caller, working_for
from tests.local import rows
from tests.support import NOUL, QUESTIONS, failure, free_port, judgevet, read_lines, serving, write, write_lines
from tests.test_serve import post

LONG_STATE = "The parcel came late and the box was wet. " * 3200  # 32,000 tokens
TRAINED = json.loads((rows.STORED_MODEL / "questions.json").read_text())
GATE = ("--provider=local", "--state-file=state.txt", "--questions-file=q.json", "--json")


def choice(labels):
    return {"type": "choice", "criteria": dict.fromkeys(f"topic {number}" for number in range(labels))}


def copies(count, question):
    return {f"q{number}": question for number in range(count)}


def listing(items):
    return {"type": "noul", "criteria": {"true": [f"rude {item}" for item in range(items)]}}


TOO_MUCH = {
    "labels": (LONG_STATE, copies(12, choice(16)), "tokens of work"),
    "questions": (LONG_STATE[:10_000], copies(1000, NOUL["clear"]), "tokens of work"),
    "one list": ("Hello.", copies(1, listing(100_000)), "10,000 claims"),
    "many lists": ("Hello.", copies(100, listing(200)), "10,000 claims"),
    "state": ("word " * 40_000, NOUL, "32,768 tokens"),
}


@pytest.mark.parametrize("case", TOO_MUCH)
def test_the_gate_refuses_and_so_does_a_dry_run_with_no_model_and_no_network(folder, case):
    state, questions, limit = TOO_MUCH[case]
    write("state.txt", state)
    write("q.json", questions)
    nothing_cached = {"JUDGEVET_CACHE_DIR": "cache", "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    error = failure(judgevet(*GATE))
    assert (error["kind"], limit in error["error"]) == ("too_long", True)
    assert failure(judgevet(*GATE, "--dry-run", env=nothing_cached)) == error
    assert not (folder / "cache").exists()


def test_a_dry_run_counts_real_tokens_once_the_model_is_cached(folder):
    LocalProvider().system_one("Hello.", NOUL)
    write("state.txt", "x7" * 40_000)
    assert failure(judgevet(*GATE, "--dry-run"))["kind"] == "too_long"


def test_batch_and_the_server_refuse_only_the_one_state(folder):
    questions = copies(40, NOUL["clear"])
    write("q.json", questions)
    write_lines("in.jsonl", [{"state": LONG_STATE}, {"state": "Hi."}])
    judgevet("batch", "in.jsonl", "--provider=local", "--questions-file=q.json", "--output=out.jsonl")
    assert [record.get("kind") for record in read_lines("out.jsonl")] == ["too_long", None]
    with serving("--provider=local") as server:
        response = post(server, {"state": LONG_STATE, "questions": questions})
    assert (response.status, response.json["kind"]) == (400, "too_long")


@pytest.mark.parametrize(("name", "windows"), [("tone", None), ("opposite", None), ("opposite", "any")])
def test_a_trained_model_that_reads_claims_has_the_same_limit(name, windows):
    provider = LocalProvider(rows.STORED_MODEL, windows=windows)
    [reply] = provider.system_one_batch([LONG_STATE], copies(50, TRAINED[name]))
    assert reply.kind == "too_long"


@pytest.mark.parametrize("questions", [QUESTIONS, {"intent": choice(77)}], ids=["a few", "77 labels"])
def test_the_longest_state_may_be_asked_what_users_ask(folder, questions):
    write("state.txt", LONG_STATE)
    write("q.json", questions)
    done = judgevet(*GATE, "--dry-run")
    assert (done.returncode, json.loads(done.stdout)["request"]["state"]) == (0, LONG_STATE)


def test_the_work_counted_is_the_work_done():
    provider, state = LocalProvider(), LONG_STATE[:6000]
    _, counted = provider.workload(parse_questions(json.dumps(NOUL))).measure(state)
    read = provider.system_one(state, NOUL).usage.input_tokens
    # Usage leaves out the embedding, and the unrelated texts that are read once for all states.
    assert read <= counted <= 1.2 * read


def test_a_batch_drops_the_rows_whose_callers_have_left():
    callers = [Caller(LONG_STATE, has_left=True), Caller("Hello.")]
    with working_for(callers):
        dropped, answered = LocalProvider().system_one_batch([caller.state for caller in callers], NOUL)
    assert (dropped.kind, list(answered.answers)) == ("cancelled", ["clear"])
