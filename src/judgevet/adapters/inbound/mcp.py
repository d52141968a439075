"""The gate as MCP tools. An unmet policy is a result; only a failure to judge is a tool error."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from msgspec import to_builtins

from judgevet.adapters.inbound import mcp_tools
from judgevet.adapters.inbound.gate_request import (
    GateRequest,
    judge_request,
    read_gate_request,
    read_questions,
    require_few_values,
)
from judgevet.adapters.inbound.mcp_sdk import Server, serve_stdio, tool_server
from judgevet.documents import encode, fields, printable
from judgevet.errors import InputError, UsageError, declared
from judgevet.gates.cascade import Cascade
from judgevet.gates.opened import OpenGate
from judgevet.judge import Gate
from judgevet.providers import sharing
from judgevet.providers.contract import AnyPort, Provider, adapt

__all__ = ["create_gate_server", "create_mcp_server", "serve_stdio"]

_Arguments = Mapping[str, Any]
_Handlers = dict[str, Callable[[_Arguments], Awaitable[dict[str, Any]]]]
_DEFAULT_CRITERIA = {"noul": None, "choice": {"yes": None, "no": None}, "score": ["Poor", "Fair", "Good", "Excellent"]}


def create_mcp_server(port: AnyPort, *, model: str | None = None, gate: Gate | None = None) -> Server[Any]:
    """A server that asks `port` for `model`.

    With `gate`, its questions and policy are fixed: the one tool, evaluate_policy, takes nothing but the state.
    """
    provider = adapt(port).with_model(model)
    if gate is not None:
        if gate.policy is None:
            raise UsageError("a fixed gate needs a policy")
        return create_gate_server(OpenGate(Cascade.of(gate), [provider]))
    shared = sharing.shared(provider)
    handlers: _Handlers = {f"ask_{kind}": partial(_ask, shared, kind) for kind in _DEFAULT_CRITERIA}
    return _server(mcp_tools.OPEN, {**handlers, "evaluate_policy": partial(_evaluate, shared, read_gate_request)})


def create_gate_server(gate: OpenGate) -> Server[Any]:
    """The same one tool, for a `gate` folder."""

    async def evaluate(arguments: _Arguments) -> dict[str, Any]:
        require_few_values(encode(arguments).decode())
        return (await gate.async_judge(fields(arguments, "the call", ("state",))["state"])).to_json()

    return _server(mcp_tools.FIXED, {"evaluate_policy": evaluate})


def _server(tools: list[dict[str, Any]], handlers: _Handlers) -> Server[Any]:
    async def call_tool(name: str, arguments: _Arguments) -> dict[str, Any]:
        try:
            if name not in handlers:
                raise InputError(f"there is no such tool; the tools are {', '.join(handlers)}")
            result = to_builtins(await handlers[name](arguments), str_keys=True, enc_hook=float)
        except Exception as raised:
            error = declared(raised)
            return {"content": _text({"error": printable(str(error)), "kind": error.kind}), "isError": True}
        return {"content": _text(result), "structuredContent": result}

    return tool_server(tools, call_tool)


async def _ask(port: Provider, kind: str, arguments: _Arguments) -> dict[str, Any]:
    output = await _evaluate(port, partial(_read_question, kind), arguments)
    answer = {key: value for key, value in output["answers"][kind].items() if key not in ("name", "type")}
    return {**answer, "model": output["model"], "usage": output["usage"]}


async def _evaluate(port: Provider, read: Callable[[_Arguments], GateRequest], arguments: _Arguments) -> dict[str, Any]:
    text = require_few_values(encode(arguments).decode())
    return (await judge_request(port, partial(read, arguments), len(text))).to_json()


def _read_question(kind: str, arguments: _Arguments) -> GateRequest:
    fields(arguments, "the call", ("state", "instruction"), ("criteria",))
    criteria = _DEFAULT_CRITERIA[kind] if arguments.get("criteria") is None else arguments["criteria"]
    questions = read_questions({kind: {"type": kind, "instructions": arguments["instruction"], "criteria": criteria}})
    return GateRequest(Gate(questions), arguments["state"])


def _text(value: object) -> list[dict[str, str]]:
    return [{"type": "text", "text": encode(value).decode()}]
