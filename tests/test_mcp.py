import asyncio
import base64
import json
import os
import threading
from contextlib import asynccontextmanager

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.support import ANSWERS, BIN, NOUL, floor, image_bytes, judgevet, reply, write

FAKE = ("--provider", "judgevet.testing:FakeMediaSystemOnePort")


@asynccontextmanager
async def session(*command):
    server = StdioServerParameters(command=str(BIN / command[0]), args=list(command[1:]), env=dict(os.environ))
    with open(os.devnull, "w") as log:
        async with stdio_client(server, log) as streams, ClientSession(*streams) as client:
            await client.initialize()
            yield client


def test_the_four_tools_and_their_output_schemas(folder):
    image = {"id": "a", "media_type": "image/png", "data_base64": base64.b64encode(image_bytes()).decode()}
    gate = {"state": {"note": "text"}, "questions": NOUL, "policy": floor(1)}

    async def use():
        async with session("judgevet-mcp", *FAKE) as client:
            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools if tool.output_schema] == [
                "ask_noul",
                "ask_choice",
                "ask_score",
                "evaluate_policy",
            ]
            # The SDK's client checks each result against its tool's schema.
            asked = [await client.call_tool(tool.name, {"state": "text", "instruction": "Well?"}) for tool in tools[:3]]
            evidence = json.dumps({"images": [image], "by_question": {"clear": ["a"]}})
            unmet = await client.call_tool("evaluate_policy", {**gate, "evidence": evidence})
            broken = await client.call_tool(
                "evaluate_policy", {**gate, "evidence": evidence.replace("data_base64", "path")}
            )
            return [result.structured_content for result in asked], unmet, broken

    (noul, choice, score), unmet, broken = asyncio.run(use())
    assert set(noul) == {"noul", "model", "usage"}
    assert (set(choice), set(choice["probabilities"])) == (
        {"choice", "confidence", "probabilities", "model", "usage"},
        {"yes", "no"},
    )
    assert score["legend"] == {"0": "Poor", "1": "Fair", "2": "Good", "3": "Excellent"}
    assert (unmet.is_error, unmet.structured_content["policy"]["result"]) == (False, "fail")
    assert (broken.is_error, broken.structured_content, json.loads(broken.content[0].text)["kind"]) == (
        True,
        None,
        "input",
    )


def test_nothing_that_a_provider_or_its_subprocess_does_touches_the_protocol(folder):
    write(
        "noisy.py",
        "import subprocess\nfrom judgevet.testing import FakeSystemOnePort\nclass Noisy(FakeSystemOnePort):\n"
        "    def system_one(self, *call):\n        print('{')\n        subprocess.run('cat; printf [', shell=True)\n"
        "        return super().system_one(*call)\n",
    )

    async def use():
        async with asyncio.timeout(30), session("judgevet-mcp", "--provider=noisy:Noisy") as client:
            calls = (client.call_tool("ask_noul", {"state": f"{n}", "instruction": "Well?"}) for n in range(100))
            return await asyncio.gather(*calls)

    assert {result.is_error for result in asyncio.run(use())} == {False}


def test_an_agent_cannot_loosen_a_fixed_gate_and_calls_run_at_once(service):
    expected = json.loads(judgevet("text", "--questions-file", "q.json", "--policy", "p.json", "--json").stdout)
    together = threading.Barrier(4, timeout=20)
    service.default = lambda request: [together.wait(), reply(ANSWERS)][1]

    async def use():
        async with session("judgevet", "mcp", "--questions-file", "q.json", "--policy", "p.json") as client:
            (tool,) = (await client.list_tools()).tools
            assert list(tool.input_schema["properties"]) == ["state"]
            assert (await client.call_tool(tool.name, {"state": "text", "policy": floor(0)})).is_error
            assert (await client.call_tool("ask_noul", {"state": "text", "instruction": "Well?"})).is_error
            return await asyncio.gather(*(client.call_tool(tool.name, {"state": "text"}) for _ in range(4)))

    assert [result.structured_content for result in asyncio.run(use())] == [expected] * 4
