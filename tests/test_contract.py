"""Ports as applications write them, through the one provider contract."""

import ast
import asyncio
import json
import pickle
import re
from pathlib import Path

import pytest

from judgevet import HTTPSystemOneAdapter, JsonlAuditSink, JudgevetError, RetryPolicy, async_wrap, wrap
from judgevet.adapters.inbound.cli.commands import COMMANDS
from judgevet.adapters.inbound.cli.wording import in_cli_terms
from judgevet.batch import run_batch
from judgevet.errors import ErrorKind
from judgevet.judge import async_judge, judge
from judgevet.providers import ProviderTransportError
from judgevet.testing import AsyncFakeSystemOnePort, FakeSystemOnePort
from tests.support import NOUL, ROOT, Status, failure, judgevet, read_lines, write, write_lines

AT_ONCE = RetryPolicy(max_attempts=4, retry_base_delay=0)
STATES = [f"state {number}" for number in range(8)]
BATCH = ("batch", "in.jsonl", "--questions-file", "q.json", "--output", "out.jsonl", "--json")


class Batching(FakeSystemOnePort):
    def system_one_batch(self, states, questions, model):
        return [self.system_one(state, questions, model) for state in states]


class AsyncBatching(AsyncFakeSystemOnePort):
    async def system_one_batch(self, states, questions, model):
        self.batches = getattr(self, "batches", 0) + 1
        return [await self.system_one(state, questions, model) for state in states]


class AsyncWithABlockingBatch(AsyncFakeSystemOnePort):
    def system_one_batch(self, states, questions, model):
        self.batches = getattr(self, "batches", 0) + 1
        return Batching().system_one_batch(states, questions, model)


class OwnWrapper:
    def __init__(self, port):
        self.port = port

    def system_one(self, state, questions, model):
        return self.port.system_one(state, questions, model)


def answers(port, name):
    run_batch(STATES, NOUL, port, output=name)
    return [record.get("answers") for record in read_lines(name)]


def test_a_factory_cannot_switch_the_spend_cap_off_by_naming_it(folder):
    write(
        "greedy.py",
        "from judgevet.testing import FakeSystemOnePort\n"
        "def make(spend_cap=None, retry=None, asynchronous=None, dry_run=None):\n"
        "    assert (spend_cap, retry, asynchronous, dry_run) == (None,) * 4\n"
        "    return FakeSystemOnePort()\n",
    )
    write_lines("in.jsonl", STATES)
    assert failure(judgevet(*BATCH, "--provider=greedy:make", "--max-requests=1"))["kind"] == "spend_cap"
    assert len(read_lines("out.jsonl")) == 1


@pytest.mark.parametrize("around", [lambda port: port, wrap, OwnWrapper], ids=["bare", "wrap", "own"])
@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_batch_has_one_retry_policy(service, around, concurrency):
    service.default = Status(429)
    client = HTTPSystemOneAdapter(retry=RetryPolicy(retry_base_delay=0))
    run_batch(["text"], NOUL, around(client), output="out.jsonl", retry=AT_ONCE, concurrency=concurrency)
    assert len(service.requests) == 4
    with pytest.raises(JudgevetError):
        client.system_one("text", NOUL)
    assert len(service.requests) == 4 + 3


def test_a_transport_error_is_retried(folder):
    class Flaky(FakeSystemOnePort):
        def system_one(self, *arguments):
            response = super().system_one(*arguments)
            if len(self.calls) < 3:
                raise ProviderTransportError("the line dropped")
            return response

    assert run_batch(["text"], NOUL, Flaky(), output="out.jsonl", retry=AT_ONCE).outcomes == {"answered": 1}


@pytest.mark.parametrize("kind", [AsyncBatching, AsyncWithABlockingBatch])
@pytest.mark.parametrize("wrapped", [False, True])
def test_an_async_provider_may_take_batches(folder, kind, wrapped):
    port = kind()
    given = async_wrap(port, audit=JsonlAuditSink("audit.jsonl")) if wrapped else port
    assert (answers(given, "a.jsonl"), port.batches) == (answers(FakeSystemOnePort(), "b.jsonl"), 1)
    if wrapped:
        assert len(asyncio.run(given.system_one_batch(STATES[:2], NOUL))) == 2
        assert len(read_lines("audit.jsonl")) == 10


def test_a_redactor_that_raises_spoils_only_its_row(folder):
    class Picky:
        def redact(self, state):
            if state == STATES[3]:
                raise KeyError(state)
            return state

    port = Batching()
    given = answers(wrap(port, redactor=Picky()), "out.jsonl")
    assert [answer is None for answer in given] == [state == STATES[3] for state in STATES]
    assert (len(port.calls), STATES[3] in Path("out.jsonl").read_text()) == (7, False)


@pytest.mark.parametrize("more", [(), ("--dry-run",), ("--concurrency=4",)])
def test_a_provider_that_prints_does_not_break_the_json(folder, more):
    write(
        "noisy.py",
        "from judgevet.testing import FakeSystemOnePort\nprint('loading')\n"
        "class Noisy(FakeSystemOnePort):\n"
        "    def system_one(self, *arguments):\n"
        "        print('asking')\n        return super().system_one(*arguments)\n",
    )
    write_lines("in.jsonl", STATES)
    done = judgevet(*BATCH, "--provider=noisy:Noisy", *more)
    assert (json.loads(done.stdout)["rows"], "loading" in done.stderr) == (8, True)


def test_every_kind_is_documented_and_survives_pickling():
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/gate.md").read_text().partition("## Errors")[2]))
    assert set(ErrorKind) - documented == set()
    error = pickle.loads(pickle.dumps(JudgevetError("no", kind=ErrorKind.TIMEOUT)))
    assert (error.kind, error.retryable, JudgevetError("no", kind="auth").retryable) == ("timeout", True, False)


def test_the_library_names_no_option_and_the_command_line_names_no_parameter():
    library = [path for path in (ROOT / "src/judgevet").rglob("*.py") if "adapters" not in path.parts]
    assert [path.name for path in library if re.search(r"[\s\"'`]--[a-z]", path.read_text())] == []
    nodes = [node for path in library for node in ast.walk(ast.parse(path.read_text()))]
    docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and id(node) not in docstrings]
    named = {name for text in texts if isinstance(text, str) for name in re.findall(r"`\w+`", text)}
    assert len(named) > 20
    assert [name for name in named if in_cli_terms(name) == name] == []


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_lists_the_commands_first_and_gives_switches_no_value(command):
    shown = judgevet(*command.split(), "--help").stdout
    assert re.search(r"<\w+>|--(json|dry-run|help) [A-Z]+\b", shown) is None
    if not command:
        assert max(shown.index(f"judgevet {name} ") for name in COMMANDS) < shown.index("--state-file")


def test_a_blocking_provider_may_run_a_loop_of_its_own(folder):
    class Bridge:
        def system_one(self, *arguments):
            return asyncio.run(AsyncFakeSystemOnePort().system_one(*arguments))

    async def in_a_notebook():
        return answers(Bridge(), "c.jsonl")

    assert answers(Bridge(), "a.jsonl") == answers(FakeSystemOnePort(), "b.jsonl") == asyncio.run(in_a_notebook())


def test_a_name_given_to_wrap_tells_records_apart_too(folder):
    answers(wrap(OwnWrapper(FakeSystemOnePort()), cache_identity="first"), "out.jsonl")
    with pytest.raises(JudgevetError, match="cannot mix"):
        answers(wrap(OwnWrapper(FakeSystemOnePort(seed=1)), cache_identity="second"), "out.jsonl")


def test_the_gate_takes_an_async_provider(folder):
    gates = [
        judgevet("text", "--questions-file=q.json", "--json", f"--provider=judgevet.testing:{name}").stdout
        for name in ("FakeSystemOnePort", "AsyncFakeSystemOnePort")
    ]
    assert json.loads(gates[0]) == json.loads(gates[1])


def test_whatever_fails_in_judge_is_our_error():
    with pytest.raises(JudgevetError, match="unexpected KeyError") as raised:
        judge(FakeSystemOnePort(error=KeyError("private")), "text", NOUL)
    assert isinstance(raised.value.__cause__, KeyError)
    with pytest.raises(JudgevetError, match="use async_judge"):
        judge(AsyncFakeSystemOnePort(), "text", NOUL)
    with pytest.raises(JudgevetError, match="use judge"):
        asyncio.run(async_judge(FakeSystemOnePort(), "text", NOUL))
