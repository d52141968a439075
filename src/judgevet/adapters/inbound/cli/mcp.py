"""`judgevet mcp`: the gate for agents."""

import asyncio
import signal

from judgevet.adapters.inbound.cli.inputs import OptionalPolicyFile, OptionalQuestionsFile, read_gate
from judgevet.adapters.inbound.cli.providers import ProviderOptions
from judgevet.errors import UsageError
from judgevet.files import STDIN
from judgevet.gates.opened import open_cascade


def mcp(
    *, questions_file: OptionalQuestionsFile = None, policy: OptionalPolicyFile = None, provider: ProviderOptions
) -> None:
    """Serve MCP tools on stdio.

    With --gate, or --questions-file and --policy, an agent supplies only the state, and cannot loosen the rules.
    """
    cascade = provider.cascade(questions_file, policy)
    if (questions_file is None) != (policy is None) or STDIN in (questions_file, policy):
        raise UsageError("to fix the rules, give both --questions-file and --policy, as files")
    gate = None if questions_file is None else read_gate(questions_file, policy)
    if gate is not None:
        provider.check_fits(gate)
    from judgevet.adapters.inbound.mcp import create_gate_server, create_mcp_server, serve_stdio

    # The SDK reads stdin on a thread, for which Python's own handling of Ctrl-C would wait without end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if cascade is not None:
        with open_cascade(cascade, provider.plans_for(cascade), asynchronous=True) as opened:
            asyncio.run(serve_stdio(create_gate_server(opened)))
        return
    with provider.acquire(asynchronous=True) as port:
        asyncio.run(serve_stdio(create_mcp_server(port, gate=gate)))
