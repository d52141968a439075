"""What the MCP tools tell an agent about themselves. Our own parsers, not these schemas, decide what is accepted."""

from typing import Any

_CONTENT = {"type": ["string", "object", "array"]}
_STATE = {**_CONTENT, "description": "The content to judge."}
_SHARE = {"type": "number", "minimum": 0, "maximum": 1}
_COUNT = {"type": ["integer", "null"]}
_RESULT = {"enum": ["pass", "review", "fail"]}
_DISTRIBUTION = {
    "confidence": {**_SHARE, "type": ["number", "null"]},
    "probabilities": {"type": ["object", "null"], "additionalProperties": _SHARE},
}


def _object(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    return {"type": "object", "properties": required | optional, "required": list(required)}


_ORIGIN = {"model": {"type": "string"}, "usage": _object({"input_tokens": _COUNT, "output_tokens": _COUNT})}
_RULE = _object(
    {"question": {"type": "string"}, "pass": {"type": "boolean"}, "detail": {"type": "string"}}, result=_RESULT
)
_VERDICT = {
    "answers": {"type": "object"},
    "policy": _object({"result": _RESULT, "rules": {"type": "array", "items": _RULE}}),
}
_ONLY_PASS = (
    "Only policy.result 'pass' is approval. 'review' and 'fail' are results, not errors; an error is no verdict."
)
_CANNOT_TELL = {"type": "string", "description": "Why the model has no ground for an answer. Ignore the numbers."}


def _tool(name: str, description: str, takes: dict[str, Any], gives: dict[str, Any], **may_give: Any) -> dict[str, Any]:
    return {
        "name": name,
        "description": description,
        "inputSchema": {**takes, "additionalProperties": False},
        "outputSchema": _object(gives | _ORIGIN, **may_give),
        "annotations": {"readOnlyHint": True},
    }


def _question(criteria_type: str, criteria: str) -> dict[str, Any]:
    asked = {"state": _STATE, "instruction": {**_CONTENT, "description": "The question."}}
    return _object(asked, criteria={"type": criteria_type, "description": criteria})


OPEN = [
    _tool(
        "ask_noul",
        "Ask a yes/no question about the state. Returns the probability of yes.",
        _question("object", 'What "true" and "false" mean, if that needs saying.'),
        {"noul": _SHARE},
        cannot_tell=_CANNOT_TELL,
    ),
    _tool(
        "ask_choice",
        "Pick the one label that fits the state best.",
        _question("object", "Each label with a description or null. Default: yes, no."),
        {"choice": {"type": "string"}, **_DISTRIBUTION},
        cannot_tell=_CANNOT_TELL,
    ),
    _tool(
        "ask_score",
        "Place the state on a rubric. The score is the expected level, counted from 0.",
        _question("array", "The levels, lowest first. Default: Poor, Fair, Good, Excellent."),
        {"score": {"type": "number"}, "legend": {"type": ["object", "null"]}, **_DISTRIBUTION},
        cannot_tell=_CANNOT_TELL,
    ),
    _tool(
        "evaluate_policy",
        f"Ask questions about the state, and apply a policy to the answers. {_ONLY_PASS}",
        _object(
            {
                "state": _STATE,
                "questions": {
                    "type": ["object", "string"],
                    "description": 'By id: {"clear": {"type": "noul", "instructions": "Is it clear?"}}. '
                    "A choice has criteria {label: description}; a score has criteria [level, ...].",
                },
                "policy": {
                    "type": ["object", "string"],
                    "description": '{"rules": [{"question": "clear", "pass": {"noul": {"min": 0.8}}}]}. '
                    'Other predicates: {"choice": "label"} and {"score": {"min": 2}}.',
                },
            },
            evidence={
                "type": "string",
                "description": 'JSON text: {"images": [{"id", "data_base64", "media_type"}], '
                '"by_question": {question: [id]}, "required": [question]}.',
            },
        ),
        _VERDICT,
    ),
]
FIXED = [
    _tool(
        "evaluate_policy",
        f"Judge the state by the operator's policy. {_ONLY_PASS}",
        _object({"state": _STATE}),
        _VERDICT,
    )
]
