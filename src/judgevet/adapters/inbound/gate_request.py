"""A request to judge, as the HTTP and MCP servers take it, and answering it without holding up the others."""

import asyncio
import pickle
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from judgevet import limits
from judgevet.documents import TOO_DEEP, encode, fields, load_json
from judgevet.errors import ErrorKind, InputError, located
from judgevet.judge import Gate, Judgment
from judgevet.manifest import decode_image, inline_manifest
from judgevet.media import ImageEvidence
from judgevet.policy_json import policy_from_json, policy_to_json
from judgevet.providers.contract import Provider
from judgevet.questions import Question, as_questions
from judgevet.state import State

SMALL_REQUEST_BYTES = 64 * 1024
# Python runs one thread at a time, so a second would read nothing sooner, and would take turns from the event loop.
_large_requests = ThreadPoolExecutor(1)
_MOST_GATES = 64
_gates: dict[bytes, Gate] = {}


class GateRequest(NamedTuple):
    gate: Gate
    state: State
    evidence: ImageEvidence | None = None


async def run_by_size[Result](size: int, step: Callable[[], Result]) -> Result:
    """A step whose time grows with the request. A small request's is done at once, and a large one's on a thread."""
    if size <= SMALL_REQUEST_BYTES:
        return step()
    return await asyncio.wrap_future(_large_requests.submit(step))


async def judge_request(port: Provider, read: Callable[[], GateRequest], size: int) -> Judgment:
    gate, state, evidence = await run_by_size(size, read)
    return await gate.async_judge(port, state, evidence=evidence)


def read_gate_request(request: object, ignored: Collection[str] = ()) -> GateRequest:
    given = fields(request, "the request", ("state", "questions", "policy"), ("evidence", *ignored))
    gate = _gate_of(given["questions"], given["policy"])
    with located("evidence"):
        evidence = None if given.get("evidence") is None else inline_manifest(_document(given["evidence"]))
    return GateRequest(gate, given["state"], evidence)


def _gate_of(questions: object, policy: object) -> Gate:
    """Clients send the same rules again and again, and checking them takes longer than applying them."""
    try:
        key = pickle.dumps((questions, policy))  # unlike JSON, it keeps a repeated key and a NaN apart
    except RecursionError:
        raise InputError(f"the request {TOO_DEEP}", kind=ErrorKind.TOO_DEEP) from None
    if (gate := _gates.get(key)) is None:
        gate = _read_gate(questions, policy)
        if len(key) <= SMALL_REQUEST_BYTES:
            if len(_gates) >= _MOST_GATES:
                _gates.clear()
            _gates[key] = gate
    return gate


def _read_gate(questions: object, policy: object) -> Gate:
    with located("questions"):
        asked = read_questions(_document(questions))
    with located("policy"):
        rules = policy_from_json(_document(policy))
        _require_small(policy_to_json(rules))
        return Gate(asked, rules)


def read_content(request: object) -> tuple[State, list[bytes]]:
    """For a gate whose rules are fixed: a state, and any `images` in base64."""
    given = fields(request, "the request", (), ("state", "images"))
    images = given.get("images") or []
    if not (
        isinstance(images, list) and len(images) <= limits.IMAGES and all(isinstance(each, str) for each in images)
    ):
        raise InputError(f"images must be a list of at most {limits.IMAGES} pictures, each in base64")
    with located("images"):
        return given.get("state", ""), list(map(decode_image, images))


def read_questions(document: Any) -> dict[str, Question]:
    questions = as_questions(document)
    _require_small(questions)
    return questions


def require_few_values(text: str) -> str:
    """Parsing and checking them holds up the event loop, and millions would stop the server for seconds."""
    if sum(map(text.count, ",[{")) > limits.BODY_VALUES:
        message = f"the JSON has over {limits.BODY_VALUES:,} commas and opening brackets; split it"
        raise InputError(message, kind=ErrorKind.TOO_LONG)
    return text


def _require_small(definition: object) -> None:
    """Questions and policies have the same limit here as in files."""
    if len(encode(definition)) > limits.DEFINITION_BYTES:
        limit = limits.size_text(limits.DEFINITION_BYTES)
        raise InputError(f"the questions and the policy may each take {limit}; shorten them", kind=ErrorKind.TOO_LONG)


def _document(value: object) -> Any:
    """An object, or its JSON text."""
    return load_json(require_few_values(value)) if isinstance(value, str) else value
