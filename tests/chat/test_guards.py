"""A chat model takes several requests a row. Retries, the cache, the log, the cap and the servers hold all the same."""

import asyncio
import json

import pytest

from judgevet import JudgevetError, SpendCap, wrap
from tests.chat.replies import YES, ask, client, options_of, preferring
from tests.support import NOUL, QUESTIONS, Status, failure, floor, judgevet, read_lines, serving, write, write_lines
from tests.test_mcp import session
from tests.test_serve import post

BATCH = ("batch", "in.jsonl", "--questions-file=q.json", "--output=out.jsonl", "--json")


@pytest.fixture
def chat(service):
    """The options for a service that answers three questions, in five requests."""
    service.default = lambda request: preferring({})(request) if options_of(request) else YES
    write("q.json", QUESTIONS)
    write_lines("in.jsonl", [{"state": "one"}, {"state": "two"}])
    return "--provider=chat", f"--base-url={service.url}", "--model=small"


def test_a_row_that_is_tried_again_does_not_buy_its_first_replies_again(service, chat):
    service.script = [service.default] * 3 + [Status(429, headers={"retry-after-ms": 1})]
    assert judgevet(*BATCH, *chat, "--concurrency=1").returncode == 0
    assert len(service.requests) == 11
    first, second = read_lines("out.jsonl")
    assert (first["answers"], first["usage"]) == (second["answers"], second["usage"])


def test_the_dry_run_the_rate_and_the_cap_count_requests(service, chat):
    assert json.loads(judgevet(*BATCH, *chat, "--dry-run").stdout)["requests"] == 10
    assert failure(judgevet(*BATCH, *chat, "--max-requests=7", "--concurrency=1"))["kind"] == "spend_cap"
    assert len(service.requests) == 7
    write_lines("in.jsonl", [{"state": "three"}, {"state": "four"}])
    judgevet(*BATCH, *chat, "--rate=5")
    assert service.requests[-1].at - service.requests[7].at > 0.9
    with client(service) as port, pytest.raises(JudgevetError, match="spend cap"):
        wrap(port, spend_cap=SpendCap(max_attempts=4)).system_one("text", QUESTIONS)


def test_the_cache_and_the_log_go_by_the_whole_judgment_and_its_mode(service, chat):
    gate = ("text", "--questions-file=q.json", "--json", "--cache=cache.db", "--audit-log=audit.jsonl", *chat)
    first, pinned = judgevet(*gate), judgevet(*gate, "--model=small+logprobs-1")
    assert (first.stdout, len(service.requests), len(read_lines("audit.jsonl"))) == (pinned.stdout, 5, 2)
    assert json.loads(judgevet(*gate, "--model=small+stated").stdout)["model"] == "small-2027+stated-1"


def test_one_judgment_has_one_model(service):
    with pytest.raises(JudgevetError, match="changed its model"):
        ask(service, YES, {**YES, "model": "other"}, questions={"a": NOUL["clear"], "b": NOUL["clear"]})


def test_both_servers_answer_with_it(service, chat):
    with serving(*chat) as server:
        gated = post(server, {"state": "text", "questions": QUESTIONS, "policy": floor(0.8)}, "/v1/gate").json
    assert (gated["model"], gated["policy"]["result"]) == ("small-2027+logprobs-1", "pass")

    async def asked():
        async with session("judgevet-mcp", *chat) as agent:
            return await agent.call_tool("ask_noul", {"state": "text", "instruction": "Well?"})

    assert asyncio.run(asked()).structured_content["noul"] == pytest.approx(0.9)
