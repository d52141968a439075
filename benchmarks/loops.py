"""Timed loops that run unchanged under our Python and the peers'. Prints calls a second.

Usage: loops.py LOOP CALLS [URL]. The working folder holds state.txt, questions.json, policy.json and records.jsonl.
"""

import asyncio
import atexit
import json
import os
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

STATE = Path("state.txt").read_text()
QUESTIONS = json.loads(Path("questions.json").read_text())
POLICY = Path("policy.json").read_text()


def typed_questions() -> dict[str, Any]:
    from judgevet import Choice, Noul, Score

    kinds = {"noul": Noul, "choice": Choice, "score": Score}
    return {name: kinds[q["type"]](**{k: v for k, v in q.items() if k != "type"}) for name, q in QUESTIONS.items()}


def timed(calls: int, call: Callable[[], object]) -> float:
    call()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return calls / (time.perf_counter() - start)


async def timed_together(calls: int, call: Callable[[], Awaitable[object]], lanes: int = 32) -> float:
    async def lane(count: int) -> None:
        for _ in range(count):
            await call()

    await asyncio.gather(*(lane(1) for _ in range(lanes)))
    start = time.perf_counter()
    await asyncio.gather(*(lane(calls // lanes) for _ in range(lanes)))
    return calls // lanes * lanes / (time.perf_counter() - start)


def answer_reader() -> Callable[[dict[str, Any]], Any]:
    from judgevet import ChoiceAnswer, NoulAnswer, ScoreAnswer

    def read(sent: dict[str, Any]) -> Any:
        if sent["type"] == "noul":
            return NoulAnswer(sent["noul"])
        if sent["type"] == "choice":
            return ChoiceAnswer(sent["choice"], sent["confidence"], sent["probabilities"])
        legend, shares = ({int(level): v for level, v in sent[key].items()} for key in ("legend", "probabilities"))
        return ScoreAnswer(sent["score"], sent["confidence"], legend, shares)

    return read


def evaluate(calls: int) -> float:
    from judgevet.policy import evaluate_policy
    from judgevet.policy_json import parse_policy

    policy, read = parse_policy(POLICY, typed_questions()), answer_reader()
    with open("records.jsonl") as lines:
        answers = {name: read(sent) for name, sent in json.loads(next(lines))["answers"].items()}
    return timed(calls, lambda: evaluate_policy(policy, answers).passed)


def replay_by_hand(calls: int) -> float:
    from judgevet.policy import evaluate_policy
    from judgevet.policy_json import parse_policy

    policy, read, passed = parse_policy(POLICY, typed_questions()), answer_reader(), 0
    start = time.perf_counter()
    with open("records.jsonl") as lines:
        for line in lines:
            passed += evaluate_policy(policy, {k: read(v) for k, v in json.loads(line)["answers"].items()}).passed
    return calls / (time.perf_counter() - start)


def replay(calls: int) -> float:
    from judgevet.batch import replay
    from judgevet.policy_json import parse_policy

    start = time.perf_counter()
    summary = replay("records.jsonl", parse_policy(POLICY, typed_questions()))
    assert (summary.rows, summary.outcomes["error"]) == (calls, 0)
    return calls / (time.perf_counter() - start)


def client(calls: int, url: str) -> float:
    from judgevet import HTTPSystemOneAdapter

    questions = typed_questions()
    with HTTPSystemOneAdapter("key", url) as adapter:
        return timed(calls, lambda: adapter.system_one(STATE, questions))


async def async_client(calls: int, url: str) -> float:
    from judgevet import AsyncHTTPSystemOneAdapter

    questions = typed_questions()
    async with AsyncHTTPSystemOneAdapter("key", url) as adapter:
        return await timed_together(calls, lambda: adapter.system_one(STATE, questions))


def sdk_client(calls: int, url: str) -> float:
    from typesafe_sdk import TypeSafeClient

    with TypeSafeClient(api_key="key", base_url=url) as sdk:
        return timed(calls, lambda: sdk.system_one(state=STATE, questions=QUESTIONS))


async def sdk_async_client(calls: int, url: str) -> float:
    from typesafe_sdk import AsyncTypeSafeClient

    async with AsyncTypeSafeClient(api_key="key", base_url=url) as sdk:
        return await timed_together(calls, lambda: sdk.system_one(state=STATE, questions=QUESTIONS))


async def mcp(calls: int, server: str) -> float:
    """Always our own MCP client, so that only the server differs."""
    from mcp import ClientSession, StdioServerParameters
    from mcp.client.stdio import stdio_client

    request = {"state": STATE, "questions": QUESTIONS, "policy": json.loads(POLICY)}
    command = StdioServerParameters(command=server, env=dict(os.environ))
    async with stdio_client(command) as streams, ClientSession(*streams) as session:
        await session.initialize()

        async def call() -> None:
            assert not (await session.call_tool("evaluate_policy", request)).is_error

        return await timed_together(calls, call, lanes=8)


async def http_gate(calls: int, url: str) -> float:
    from pyreqwest.client import ClientBuilder

    atexit.register(time.sleep, 0.03)  # as our own client does, for the library's thread to finish
    body = json.dumps({"state": STATE, "questions": QUESTIONS, "policy": json.loads(POLICY)})
    builder = ClientBuilder().no_proxy().error_for_status().default_headers({"Content-Type": "application/json"})
    async with builder.build() as http:
        return await timed_together(calls, lambda: http.post(f"{url}/v1/gate").body_text(body).build().send())


if __name__ == "__main__":
    rate = globals()[sys.argv[1]](int(sys.argv[2]), *sys.argv[3:])
    print(asyncio.run(rate) if asyncio.iscoroutine(rate) else rate)
