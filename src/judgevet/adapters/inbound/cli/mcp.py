"""`judgevet mcp`: the gate for agents."""

import asyncio
import signal
from functools import partial

from judgevet.adapters.inbound.cli.inputs import OptionalPolicyFile, OptionalQuestionsFile, read_gate
from judgevet.adapters.inbound.cli.providers import ProviderOptions
from judgevet.errors import UsageError
from judgevet.files import STDIN


def mcp(
    *, questions_file: OptionalQuestionsFile = None, policy: OptionalPolicyFile = None, provider: ProviderOptions
) -> None:
    """Serve MCP tools on stdio.

    With --gate, or --questions-file and --policy, an agent supplies only the state, and cannot loosen the rules.
    """
    is_fixed = (provider.gate, questions_file, policy) != (None, None, None)
    if provider.gate is None and is_fixed and not {None, STDIN}.isdisjoint((questions_file, policy)):
        raise UsageError("to fix the rules, give both --questions-file and --policy, as files")
    rules = partial(read_gate, questions_file or "", policy)
    cascade = provider.cascade(rules, questions_file, policy) if is_fixed else None
    from judgevet.adapters.inbound.mcp import create_gate_server, create_mcp_server, serve_stdio

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's own handling would wait for a provider's thread
    if cascade is None:
        with provider.acquire(asynchronous=True) as port:
            asyncio.run(serve_stdio(create_mcp_server(port)))
    else:
        with provider.open(cascade, asynchronous=True) as opened:
            asyncio.run(serve_stdio(create_gate_server(opened)))
