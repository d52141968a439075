import asyncio
import json
import sqlite3
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import pytest

from judgevet import (
    AnswerCache,
    ChoiceAnswer,
    HTTPSystemOneAdapter,
    JevBudgetExceededError,
    JsonlAuditSink,
    JudgevetError,
    RetryPolicy,
    SpendCap,
    Usage,
    async_wrap,
    wrap,
)
from judgevet.media import ImageAttachment, ImageEvidence
from judgevet.testing import AsyncFakeSystemOnePort, FakeMediaSystemOnePort, FakeSystemOnePort
from tests.support import NOUL, QUESTIONS, Status, failure, image_bytes, judgevet, read_lines, reply, write

GATE = ("--questions-file", "q.json", "--policy", "p.json", "--json")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_spend_cap_holds_across_threads():
    port, cap = FakeSystemOnePort(usage=Usage(10)), SpendCap(max_attempts=25)

    def ask(number):
        with suppress(JevBudgetExceededError):
            wrap(port, spend_cap=cap).system_one("text", NOUL)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(ask, range(100)))
    assert (len(port.calls), cap.attempts, cap.input_tokens) == (25, 25, 250)


def test_a_spend_cap_counts_retries(service):
    service.default = Status(503)
    with (
        HTTPSystemOneAdapter(retry=RetryPolicy(9, 0), spend_cap=SpendCap(2)) as client,
        pytest.raises(JevBudgetExceededError),
    ):
        client.system_one("text", NOUL)
    assert failure(judgevet("text", *GATE, env={"JEV_API__SPEND_MAX_ATTEMPTS": "1"}))["kind"] == "spend_cap"
    assert len(service.requests) == 3


def test_unknown_usage_is_not_free():
    capped = async_wrap(AsyncFakeSystemOnePort(), spend_cap=SpendCap(max_input_tokens=100))
    asyncio.run(capped.system_one("word " * 100, NOUL))
    with pytest.raises(JevBudgetExceededError):
        asyncio.run(capped.system_one("word", NOUL))


def test_the_audit_log_holds_no_content(service, folder):
    write("q.json", QUESTIONS)
    service.script = [reply(), Status(400, {"detail": "bad"}, {"x-typesafe-request-id": "req-1"})]
    for _ in range(2):
        judgevet("PRIVATE", *GATE, env={"JEV_API__AUDIT_PATH": "audit.jsonl"})
    good, bad = read_lines("audit.jsonl")
    assert (good["outcome"], good["resolved_model"], good["answers"]["clear"]["noul"]) == (
        "success",
        "jev-1.14.0",
        0.85,
    )
    assert (bad["outcome"], bad["error_kind"], bad["status_code"], bad["request_id"]) == (
        "error",
        "request",
        400,
        "req-1",
    )
    assert not any(word in (folder / "audit.jsonl").read_text() for word in ("PRIVATE", "sk-secret", "Is it", "poor"))
    assert mode(folder / "audit.jsonl") == 0o600


@pytest.mark.parametrize("path", ["/dev/full", "no/such/folder"])
def test_a_judgment_that_cannot_be_logged_is_no_verdict(service, path):
    assert failure(judgevet("text", *GATE, "--audit-log", path))["kind"] == "output"


def test_a_redactor_changes_what_is_sent_and_not_the_callers_state(service, folder):
    class Redactor:
        def redact(self, state):
            state["card"] = "hidden"
            return state

    state = {"card": "4111"}
    with HTTPSystemOneAdapter(redactor=Redactor(), audit=JsonlAuditSink("audit.jsonl")) as client:
        client.system_one(state, NOUL)
        with pytest.raises(TypeError):
            client.system_one("a redactor that fails sends nothing", NOUL)
    assert (service.states, state) == ([{"card": "hidden"}], {"card": "4111"})


def test_processes_share_a_cache_and_a_log_and_agree_on_the_verdict(service, folder):
    drifting = count()
    service.default = lambda request: reply({"clear": {"type": "noul", "noul": 0.7 + next(drifting) / 50}})
    options = ("PRIVATE", *GATE, "--cache", "cache.db", "--audit-log", "audit.jsonl")
    with ThreadPoolExecutor(6) as threads:
        outputs = [done.stdout for done in threads.map(lambda _: judgevet(*options), range(6))]
    asked = len(service.requests)
    assert set(outputs) == {judgevet(*options).stdout}
    assert json.loads(outputs[0])["model"] == "jev-1.14.0"
    assert (len(service.requests), len(read_lines("audit.jsonl")), mode(folder / "cache.db")) == (asked, 7, 0o600)
    assert b"PRIVATE" not in (folder / "cache.db").read_bytes()


def test_the_cache_key_covers_everything_that_can_change_an_answer(service, folder):
    def pick(labels):
        return {"q": {"type": "choice", "criteria": dict.fromkeys(labels)}}

    def photo(colour):
        return ImageEvidence([ImageAttachment("a", image_bytes(colour=colour), "image/png")], {"q": ["a"]})

    port = FakeMediaSystemOnePort()
    with AnswerCache("cache.db") as cache:
        cached = wrap(port, cache=cache)
        for _ in range(2):
            for call in [("s", pick("ab")), ("s", pick("ba")), ("t", pick("ab")), ("s", pick("ab"), "other-model")]:
                cached.system_one(*call)
            for colour in ("red", "blue"):
                cached.system_one_media("s", pick("ab"), evidence=photo(colour))
            for options in ({}, {"base_url": service.url + "/other"}, {"provider": "ollama", "base_url": service.url}):
                wrap(HTTPSystemOneAdapter(**options), cache=cache).system_one("s", NOUL, "m")
    assert (len(port.calls), len(service.requests)) == (6, 3)


def test_an_alias_that_moves_drops_its_old_answers(service):
    with AnswerCache("cache.db") as cache:
        cached = wrap(HTTPSystemOneAdapter(), cache=cache)
        cached.system_one("first", NOUL)
        service.default = reply(model="jev-2")
        assert cached.system_one("first", NOUL).model == "jev-1.14.0"
        cached.system_one("second", NOUL)
        assert cached.system_one("first", NOUL).model == "jev-2"


def test_entries_expire_and_bad_answers_are_never_kept(folder):
    good, bad = FakeSystemOnePort(), FakeSystemOnePort(answers={"clear": ChoiceAnswer("a")})
    with AnswerCache("cache.db", days=0.05 / 86400) as cache:
        for _ in range(2):
            wrap(good, cache=cache).system_one("text", NOUL)
            with pytest.raises(JudgevetError):
                wrap(bad, cache=cache).system_one("text", NOUL)
            time.sleep(0.06)
    assert (len(good.calls), len(bad.calls)) == (2, 2)


def test_a_file_that_is_not_a_cache_is_left_alone(folder):
    with closing(sqlite3.connect("theirs.db")) as theirs:
        theirs.execute("CREATE TABLE answers (saved)")
    for name in ("theirs.db", "q.json"):
        before = (folder / name).read_bytes(), mode(folder / name)
        with pytest.raises(JudgevetError, match="give another"):
            AnswerCache(name)
        assert ((folder / name).read_bytes(), mode(folder / name)) == before


def test_a_wrapped_batch_asks_only_for_what_is_not_cached(folder):
    class Batching(FakeSystemOnePort):
        def system_one_batch(self, states, questions, model):
            batches.append(list(states))
            return [self.system_one(state, questions, model) for state in states]

    batches = []
    with AnswerCache("cache.db") as cache:
        port = wrap(Batching(), cache=cache, spend_cap=SpendCap(3))
        port.system_one_batch(["a", "b"], NOUL, "m")
        cached, fresh, refused = port.system_one_batch(["b", "c", "d"], NOUL, "m")
    assert (batches, cached.cached, fresh.cached, refused.kind) == ([["a", "b"], ["c"]], True, False, "spend_cap")
