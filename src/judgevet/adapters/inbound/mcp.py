"""The gate as MCP tools. An unmet policy is a result; only a failure to judge is a tool error."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from msgspec import to_builtins

from judgevet import __version__
from judgevet.adapters.inbound import mcp_tools
from judgevet.adapters.inbound.gate_request import judge_request
from judgevet.documents import encode, fields, printable
from judgevet.errors import InputError, UsageError, declared, needs_extra
from judgevet.judge import Gate
from judgevet.providers import AsyncSystemOnePort, SystemOnePort
from judgevet.providers.sharing import SharedPort

with needs_extra("mcp"):
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server

__all__ = ["create_mcp_server", "serve_stdio"]

_Arguments = Mapping[str, Any]
_DEFAULT_CRITERIA = {"noul": None, "choice": {"yes": None, "no": None}, "score": ["Poor", "Fair", "Good", "Excellent"]}


def create_mcp_server(
    port: SystemOnePort | AsyncSystemOnePort, *, model: str | None = None, gate: Gate | None = None
) -> Server[Any]:
    """With `gate`, its questions and policy are fixed: the one tool, evaluate_policy, takes nothing but the state."""
    if gate is not None and gate.policy is None:
        raise UsageError("a fixed gate needs a policy")
    shared = SharedPort(port, model)
    handlers: dict[str, Callable[[_Arguments], Awaitable[dict[str, Any]]]]
    if gate is None:
        handlers = {f"ask_{kind}": partial(_ask, shared, kind) for kind in _DEFAULT_CRITERIA}
        handlers["evaluate_policy"] = partial(_evaluate, shared)
    else:
        handlers = {"evaluate_policy": partial(_evaluate_fixed, shared, gate)}
    tools = [types.Tool.model_validate(tool) for tool in (mcp_tools.OPEN if gate is None else mcp_tools.FIXED)]

    async def list_tools(context: object, parameters: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if call.name not in handlers:
                raise InputError(f"there is no such tool; the tools are {', '.join(handlers)}")
            result = to_builtins(await handlers[call.name](call.arguments or {}), str_keys=True, enc_hook=float)
        except Exception as raised:
            error = declared(raised)
            return types.CallToolResult(
                content=_text({"error": printable(str(error)), "kind": error.kind}), is_error=True
            )
        return types.CallToolResult(content=_text(result), structured_content=result)

    return Server("judgevet", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)


async def serve_stdio(server: Server[Any]) -> None:
    """Serve until stdin ends. That no client spoke is an error: in `judgevet mcp`, "mcp" may have been a state."""
    spoken = False

    async def notice(context: Any, call_next: Any) -> Any:
        nonlocal spoken
        spoken = True
        return await call_next(context)

    server.middleware.append(notice)  # type: ignore[arg-type]
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
    if not spoken:
        raise UsageError("no MCP client spoke on stdin; to judge the text 'mcp', pass it with --state-file")


async def _ask(port: SharedPort, kind: str, arguments: _Arguments) -> dict[str, Any]:
    fields(arguments, "the call", ("state", "instruction"), ("criteria",))
    criteria = _DEFAULT_CRITERIA[kind] if arguments.get("criteria") is None else arguments["criteria"]
    gate = Gate({kind: {"type": kind, "instructions": arguments["instruction"], "criteria": criteria}})
    output = (await gate.async_judge(port, arguments["state"])).to_json()
    answer = {key: value for key, value in output["answers"][kind].items() if key not in ("name", "type")}
    return {**answer, "model": output["model"], "usage": output["usage"]}


async def _evaluate(port: SharedPort, arguments: _Arguments) -> dict[str, Any]:
    return (await judge_request(port, arguments)).to_json()


async def _evaluate_fixed(port: SharedPort, gate: Gate, arguments: _Arguments) -> dict[str, Any]:
    return (await gate.async_judge(port, fields(arguments, "the call", ("state",))["state"])).to_json()


def _text(value: object) -> list[types.ContentBlock]:
    return [types.TextContent(type="text", text=encode(value).decode())]
