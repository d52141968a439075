"""Tools on the MCP SDK's server, in either of its major versions: agent frameworks still hold their users to 1.x.

The two differ, for us, only in how handlers are registered. Messages are built from their wire format, which is shared.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

from judgevet import __version__
from judgevet.adapters.inbound.mcp_wire import taken_stdio
from judgevet.errors import UsageError, needs_extra

with needs_extra("mcp"):
    import anyio
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server

__all__ = ["Server", "serve_stdio", "tool_server"]

CallTool = Callable[[str, Mapping[str, Any]], Awaitable[dict[str, Any]]]


def tool_server(tools: Sequence[dict[str, Any]], call_tool: CallTool) -> Server[Any]:
    listed = types.ListToolsResult.model_validate({"tools": tools})

    async def on_list(*request: object) -> types.ListToolsResult:
        return listed

    async def on_call(context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        return types.CallToolResult.model_validate(await call_tool(call.name, call.arguments or {}))

    if not version("mcp").startswith("1."):
        return Server("judgevet", version=__version__, on_list_tools=on_list, on_call_tool=on_call)
    server: Any = Server("judgevet", version=__version__)
    server.request_handlers[types.ListToolsRequest] = on_list
    server.request_handlers[types.CallToolRequest] = lambda request: on_call(None, request.params)
    return server  # type: ignore[no-any-return]


async def serve_stdio(server: Server[Any]) -> None:
    """Serve until stdin ends. That no client spoke is an error: in `judgevet mcp`, "mcp" may have been a state."""
    spoken = False
    sender, relayed = anyio.create_memory_object_stream[Any]()

    async def relay() -> None:
        nonlocal spoken
        async with incoming, sender:
            async for message in incoming:
                spoken = spoken or not isinstance(message, Exception)
                await sender.send(message)

    with taken_stdio() as wire:
        async with stdio_server(wire, wire) as (incoming, outgoing), anyio.create_task_group() as tasks:  # type: ignore[arg-type]
            tasks.start_soon(relay)
            await server.run(relayed, outgoing, server.create_initialization_options())
    if not spoken:
        raise UsageError("no MCP client spoke on stdin; to judge the text 'mcp', pass it with --state-file")
