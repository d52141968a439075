"""A whole gate request as one JSON object, as the HTTP and MCP servers take it."""

from collections.abc import Collection
from typing import Any

from judgevet.documents import fields, load_json
from judgevet.errors import located
from judgevet.judge import Gate, Judgment
from judgevet.manifest import inline_manifest
from judgevet.policy_json import policy_from_json
from judgevet.providers import AsyncSystemOnePort
from judgevet.questions import as_questions


async def judge_request(port: AsyncSystemOnePort, request: object, ignored: Collection[str] = ()) -> Judgment:
    given = fields(request, "the request", ("state", "questions", "policy"), ("evidence", *ignored))
    with located("questions"):
        questions = as_questions(_document(given["questions"]))
    with located("policy"):
        gate = Gate(questions, policy_from_json(_document(given["policy"])))
    with located("evidence"):
        evidence = None if given.get("evidence") is None else inline_manifest(_document(given["evidence"]))
    return await gate.async_judge(port, given["state"], evidence=evidence)


def _document(value: object) -> Any:
    """An object, or its JSON text."""
    return load_json(value) if isinstance(value, str) else value
