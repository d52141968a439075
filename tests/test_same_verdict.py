"""Every interface gives the same verdict for the same answers, and none for answers that do not fit."""

import asyncio
import json
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from mcp import Client
from typer.testing import CliRunner

from judgevet import HTTPSystemOneAdapter, JudgevetError
from judgevet.adapters.inbound.cli import app
from judgevet.adapters.inbound.mcp import create_mcp_server
from judgevet.judge import judge
from judgevet.policy_json import policy_from_json
from tests.strategies import answer_sets, damaged, policies
from tests.support import QUESTIONS, read_lines, reply, serving, write, write_lines
from tests.test_serve import post

STATUS = {"pass": 0, "fail": 3, "review": 4, None: 1}


def test_library_cli_batch_replay_http_and_mcp_agree(service):
    write("q.json", QUESTIONS)
    write_lines("in.jsonl", [{"state": "text"}])
    files = ["--questions-file", "q.json", "--policy", "p.json", "--json"]
    client = HTTPSystemOneAdapter()
    seen = set()

    async def over_mcp(request):
        async with Client(create_mcp_server(client)) as agent:
            return (await agent.call_tool("evaluate_policy", request)).structured_content or {}

    @settings(max_examples=80, suppress_health_check=list(HealthCheck))
    @given(policies, answer_sets() | damaged(answer_sets()))
    def agree(policy, answers):
        service.default = reply(answers)
        write("p.json", policy)
        try:
            expected = judge(client, "text", QUESTIONS, policy=policy_from_json(policy)).to_json()["policy"]
            expected = json.loads(json.dumps(expected))
        except JudgevetError:
            expected = None
        request = {"state": "text", "questions": QUESTIONS, "policy": policy}
        records, replayed = (str(Path(tempfile.mkdtemp(dir="."), name)) for name in ("out.jsonl", "again.jsonl"))
        commands = (["text"], ["batch", "in.jsonl", "--output", records], ["replay", records, "--output", replayed])
        runs = [CliRunner().invoke(app, [*command, *files]) for command in commands]
        outputs = [json.loads(runs[0].stdout or "{}"), *read_lines(records), *read_lines(replayed)]
        outputs += [post(server, request, "/v1/gate").json, asyncio.run(over_mcp(request))]
        assert [output.get("policy") for output in outputs] == [expected] * 5
        assert [run.exit_code for run in runs] == [STATUS[expected and expected["result"]]] * 3
        seen.add(expected and expected["result"])

    with serving() as server:
        agree()
    assert seen == set(STATUS)
