"""The HTTP clients, against a service that misbehaves as real ones have."""

import asyncio
import gzip
import json
import math
import signal
import subprocess
import time
from email.utils import formatdate

import pytest

import judgevet as library
from judgevet import AsyncHTTPSystemOneAdapter, HTTPSystemOneAdapter, JevError, RetryPolicy, Usage
from tests.support import (
    ANSWERS,
    DROP,
    NOUL,
    QUESTIONS,
    Status,
    failure,
    free_port,
    judgevet,
    read_lines,
    reply,
    running,
    wait_until,
    write,
    write_lines,
)

STATE = "The card number is 4111-1111"
QUICK = RetryPolicy(retry_base_delay=0.001)


@pytest.fixture(params=["sync", "async"])
def ask(request, service):
    def sync(questions=QUESTIONS, state=STATE, **options):
        with HTTPSystemOneAdapter(**{"retry": QUICK, **options}) as client:
            return client.system_one(state, questions)

    async def asynchronous(questions=QUESTIONS, state=STATE, **options):
        async with AsyncHTTPSystemOneAdapter(**{"retry": QUICK, **options}) as client:
            return await client.system_one(state, questions)

    return sync if request.param == "sync" else lambda *args, **options: asyncio.run(asynchronous(*args, **options))


def changed(name, **fields):
    return reply({**ANSWERS, name: {**ANSWERS[name], **fields}})


def test_answers_are_typed_and_kept_as_sent(ask, service):
    service.default = changed("quality", probabilities={"3": 0.29, "2": 0.5, "1": 0.1, "0": 0.1}, extra=1)
    response = ask()
    assert (response.model, response.usage) == ("jev-1.14.0", Usage(12, 3))
    assert response.scores["quality"].probabilities == {0: 0.1, 1: 0.1, 2: 0.5, 3: 0.29}


def test_a_choice_just_below_the_top_is_kept(ask, service):
    service.default = reply(
        {"q": {"type": "choice", "choice": "a", "probabilities": {"a": 0.44, "b": 0.45, "c": 0.11}}}
    )
    assert ask({"q": {"type": "choice", "criteria": dict.fromkeys("bca")}}).answers["q"].choice == "a"
    assert list(service.requests[0].json["questions"]["q"]["criteria"]) == list("bca")


@pytest.mark.parametrize("body", [reply(usage=None), reply(usage={}), {"model": "m", "answers": ANSWERS}])
def test_missing_usage_is_unknown_and_not_zero(ask, service, body):
    service.default = body
    assert ask().usage == Usage(None, None)


@pytest.mark.parametrize(
    "body",
    [
        reply({}),
        reply(None),
        reply(model=""),
        [],
        *(changed("clear", noul=value) for value in (-0.1, 1.7, True, None, math.nan, "0.9")),
        changed("clear", type="refusal"),
        changed("clear", type=["noul"]),
        reply({**ANSWERS, "clear": ANSWERS["risk"]}),
        changed("risk", choice="other", probabilities={"other": 1}),
        changed("risk", probabilities={"low": 0.1, "high": 0.9}),
        changed("quality", score=7.0),
        changed("quality", score=3.0),
        json.dumps(reply()).replace('"noul": 0.85', '"noul": 0.1, "noul": 0.85'),
        Status(200, "<html>Welcome</html>", {"Content-Type": "text/html"}),
        pytest.param("[" * 100_000, id="deep"),
        pytest.param(Status(200, gzip.compress(b" " * 40_000_000, 1), {"Content-Encoding": "gzip"}), id="bomb"),
    ],
)
def test_a_bad_reply_is_an_error_and_is_not_retried(ask, service, body):
    service.default = body
    with pytest.raises(library.JevResponseError):
        ask()
    assert len(service.requests) == 1


TOO_LONG = {"detail": {"error_type": "max_tokens_exceeded"}}
ECHO = [{"loc": ["body", "state"], "msg": "Input should be valid", "type": "x", "input": STATE}]
OVER_CONTEXT = {"error": {"code": 400, "message": "Try a larger context", "type": "exceed_context_size_error"}}


def openrouter(code, message="No", **metadata):
    return {"error": {"code": code, "message": message, "metadata": metadata}}


FLAGGED = openrouter(403, reasons=["harassment"], flagged_input=STATE)
IN_FLIGHT = openrouter(402, limit_source="openrouter_in_flight_budget")


@pytest.mark.parametrize(
    ("status", "body", "kind", "says", "attempts"),
    [
        (
            403,
            {"detail": {"error_type": "authentication_error", "message": "No"}},
            "auth",
            "key is missing or wrong",
            1,
        ),
        (401, {"error": {"message": "Bad key sk-secret-key"}}, "auth", "Bad key", 1),
        (403, "<!DOCTYPE html><p>Denied", "blocked", "blocked before the API", 1),
        (402, {"detail": {"error_type": "billing_error"}}, "billing", "no credit", 1),
        (429, {"error": {"code": "insufficient_quota", "message": "Pay"}}, "billing", "no credit", 1),
        (400, {"detail": "Bad text: about a billing_error"}, "request", "Bad text", 1),
        (400, {"detail": "Too many labels"}, "request", "Too many labels", 1),
        (400, {"error": f"Cannot read '{STATE[4:]}'\n\x1b[2J"}, "request", "Cannot read", 1),
        (400, {"message": "Unknown model", "error_type": "invalid"}, "request", "Unknown model", 1),
        (422, {"detail": ECHO}, "request", "body.state: Input should be valid", 1),
        (400, TOO_LONG, "too_long", "size limit", 1),
        (400, {"error": {"code": 400, "message": json.dumps(TOO_LONG)}}, "too_long", "size limit", 1),
        (400, OVER_CONTEXT, "too_long", "size limit", 1),
        (500, OVER_CONTEXT, "too_long", "size limit", 1),
        (400, {"error": json.dumps(OVER_CONTEXT)}, "too_long", "size limit", 1),
        (400, {"error": "prompt 0 has 9000 tokens (input is never truncated)"}, "too_long", "size limit", 1),
        (403, FLAGGED, "blocked", "content filter", 1),
        (200, FLAGGED, "blocked", "content filter", 1),
        (403, openrouter(403, patterns=[STATE]), "blocked", "content filter", 1),
        (403, openrouter(403, error_type="refusal"), "blocked", "content filter", 1),
        (403, openrouter(403, "Your input was flagged"), "blocked", "content filter", 1),
        (403, openrouter(403, error_type="permission_denied"), "auth", "key is missing or wrong", 1),
        (403, openrouter(403, limit_source="openrouter_key_limit"), "billing", "its budget", 1),
        (402, IN_FLIGHT, "rate_limit", "at once", 3),
        (402, openrouter(402, limit_source="openrouter_credits"), "billing", "no credit", 1),
        (
            402,
            openrouter(402, limit_source="openrouter_credits", reason="weight_exceeds_budget"),
            "too_long",
            "size",
            1,
        ),
        (200, openrouter(502), "service", "service failed", 3),
        (200, reply(usage={"truncated": True}), "too_long", "cut the state short", 1),
        (200, "<html>", "response", "not JSON; check the base URL", 1),
        (404, "", "endpoint", "check the base URL", 1),
        (307, "", "endpoint", "redirect", 1),
        (501, "", "capability", "cannot do this", 1),
        (429, "", "rate_limit", "rate limit", 3),
        *((status, "", "service", "service failed", 3) for status in (408, 500, 503, 529)),
    ],
)
def test_each_failure_has_its_kind_and_gives_nothing_away(ask, service, status, body, kind, says, attempts):
    service.default = Status(status, body, {"x-typesafe-request-id": "req-7", "Location": service.url + "/elsewhere"})
    with pytest.raises(JevError, match=says) as raised:
        ask()
    error = raised.value
    assert (error.kind, error.request_id, error.retryable, len(service.requests)) == (
        kind,
        "req-7",
        attempts > 1,
        attempts,
    )
    assert "req-7" in str(error)
    assert not any(private in f"{error} {error!r}" for private in ("4111", "sk-secret", "\x1b", "\n"))


def test_a_batch_goes_on_past_a_flagged_row_and_retries_a_full_budget(service):
    service.script = [Status(403, FLAGGED), Status(402, IN_FLIGHT, {"Retry-After": "0.1"})]
    rows = write_lines("rows.jsonl", [{"state": state} for state in ("first", "second", "third")])
    judgevet("batch", rows, "--questions-file", "q.json", "--output", "out.jsonl", "--concurrency", 1)
    assert [record.get("kind") for record in read_lines("out.jsonl")] == ["blocked", None, None]
    assert service.states == ["first", "second", "second", "third"]


PATIENT = {"name": "Zoë Li", "age": 47, "hiv": True, "ward": ["B", "张三"], "note": "Seen in May, code 9"}


@pytest.mark.parametrize(
    ("state", "echo", "shown"),
    [
        (PATIENT, json.dumps(PATIENT), "..."),
        (PATIENT, json.dumps(PATIENT, indent=1, sort_keys=True), "..."),
        (PATIENT, json.dumps(json.dumps(PATIENT)), "..."),
        (PATIENT, repr(PATIENT)[:-8], "..."),
        (PATIENT, "age=47 hiv=true ward=b", "...=... ...=... ...=..."),
        (PATIENT, "(Zo\\u00eb Li)", "... ...)"),
        (PATIENT, "值张三无效", "值...无效"),
        (PATIENT, "near 'May'", "near '...'"),
        ([7, "CA"], "7 is not CA, nor is CAT", "... is not ..., nor is CAT"),
        ("No", "No", "..."),
        ({"code": "billing_error"}, '{"code": "billing_error"}', "..."),
    ],
)
def test_an_echo_of_the_state_is_left_out_of_the_error(ask, service, state, echo, shown):
    service.default = Status(400, {"error": f"Cannot read: {echo}"})
    with pytest.raises(JevError) as raised:
        ask(state=state)
    assert str(raised.value) == f"the service refused the request: Cannot read: {shown} (status 400)"


def test_a_dropped_connection_is_retried_unless_told_not_to(ask, service):
    service.script = [DROP, Status(503)]
    assert ask().model == "jev-1.14.0"
    service.script = [DROP]
    with pytest.raises(library.JevServiceError) as raised:
        ask(retry=RetryPolicy(retry_transport=False))
    assert raised.value.kind == "connection"


@pytest.mark.parametrize("headers", [{"Retry-After": "0.3"}, {"retry-after-ms": "300", "Retry-After": "20"}, None])
def test_retry_after_is_honoured(ask, service, headers):
    service.script = [Status(429, "", headers or {"Retry-After": formatdate(time.time() + 1.5, usegmt=True)})]
    ask(timeout_seconds=10)
    assert service.requests[1].at - service.requests[0].at >= 0.3


def test_a_wait_past_the_deadline_is_not_begun(ask, service):
    service.default = Status(429, "", {"Retry-After": "3600"})
    with pytest.raises(library.JevRateLimitError) as raised:
        ask()
    assert (len(service.requests), raised.value.retry_after) == (1, 3600)


def trickle(request):
    request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
    for _ in range(200):
        request.wfile.write(b" ")
        time.sleep(0.05)
    return DROP


@pytest.mark.parametrize("step", [trickle, lambda request: time.sleep(10) or DROP])
def test_a_stalled_or_trickling_reply_ends_at_the_deadline(ask, service, step):
    service.default = step
    with pytest.raises(library.JevServiceError) as raised:
        ask(timeout_seconds=0.3)
    assert (raised.value.kind, len(service.requests)) == ("timeout", 1)


@pytest.mark.parametrize("rules", [json.dumps(NOUL), "--gate=."])
def test_ctrl_c_ends_a_stalled_gate(service, rules):
    service.default = lambda request: time.sleep(20) or reply()
    write("gate.toml", 'questions = "q.json"\n[[tier]]\nprovider = "typesafe"\npolicy = "p.json"')
    with running("judgevet", "text", rules, stdout=subprocess.PIPE) as process:
        wait_until(lambda: service.requests)
        process.send_signal(signal.SIGINT)
        assert (process.wait(10), process.stdout.read()) == (-signal.SIGINT, b"")


def test_nothing_listening_is_its_own_kind(folder):
    options = ("--base-url", f"http://127.0.0.1:{free_port()}", "--json")
    assert (
        failure(judgevet("text", json.dumps(NOUL), *options, env={"JEV_API__MAX_ATTEMPTS": "1"}))["kind"]
        == "unreachable"
    )


@pytest.mark.parametrize(
    ("state", "says"), [({"a": [1, math.nan]}, r"state\['a'\]\[1\]"), ({"a": {1}}, "is a set"), (7, "must be text")]
)
def test_a_state_that_json_cannot_carry_is_refused_before_sending(ask, service, state, says):
    with pytest.raises(library.InputError, match=says):
        ask(state=state)
    assert not service.requests


@pytest.mark.parametrize("ending", ["/", "/v1", "/v1/", "/v1/systemone"])
def test_base_urls_that_mean_the_same_endpoint(ask, service, ending):
    ask(base_url=f"{service.url}/gateway{ending}")
    assert service.requests[0].path == "/gateway/v1/systemone"
