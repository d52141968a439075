"""The JSON grammar of policies, in both directions. What the values may be is for the rules themselves to say."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from judgevet.documents import check_json, encode, fields, load_json, members
from judgevet.errors import ErrorKind, InputError, PolicyDefinitionError
from judgevet.policy import Certificate, ChoiceRule, In, NotIn, NoulRule, Policy, Rule, ScoreRule, ValidatedPolicy
from judgevet.questions import Questions

__all__ = ["dump_policy", "parse_policy", "policy_from_json", "policy_to_json"]

FORMAT = 1

_TOP = "the policy"
_FLOORS = {"confidence": "min_confidence", "probability": "min_probability"}
_THRESHOLDS = {"min": "minimum", "max": "maximum", "level": "level"}


def parse_policy(text: str, questions: Questions) -> ValidatedPolicy:
    """Read a policy from JSON `text`, and validate it against `questions`."""
    try:
        document = load_json(text)
    except InputError as error:
        raise PolicyDefinitionError(str(error)) from None
    return ValidatedPolicy(policy_from_json(document), questions)


def dump_policy(policy: Policy | ValidatedPolicy) -> str:
    """JSON text that `parse_policy` reads back to the same `policy`."""
    return msgspec.json.format(encode(policy_to_json(policy)), indent=2).decode() + "\n"


def policy_from_json(document: object) -> Policy:
    """Read a policy from a `document` that is parsed already. It is still to be validated against its questions."""
    try:
        return _policy(document)
    except InputError as error:
        raise PolicyDefinitionError(str(error)) from None


def policy_to_json(policy: Policy | ValidatedPolicy) -> dict[str, Any]:
    """`policy` as plain JSON values."""
    source = policy.policy if isinstance(policy, ValidatedPolicy) else policy
    rules = [
        _given({"question": rule.name, "pass": _predicate_json(rule), "review": _predicate_json(rule.review)})
        for rule in source.rules
    ]
    notes = {"version": source.version, "description": source.description}
    return _given({"format": FORMAT, **notes, "rules": rules, "certificate": msgspec.to_builtins(source.certificate)})


def _policy(document: object) -> Policy:
    notes = ("version", "description", "$schema")
    if members(document, _TOP).get("format", FORMAT) != FORMAT:
        raise InputError(f"format: this release reads policy format {FORMAT}; upgrade judgevet")
    top = _fields(document, _TOP, ("rules",), (*notes, "certificate", "format", "checksum"))
    for note in notes:
        check_json(top.get(note) if isinstance(top.get(note), str) else None, note)
    if not isinstance(top.get("$schema", ""), str) or type(top.get("format", FORMAT)) is not int:
        raise InputError("$schema must be a string, and format a whole number")
    if not isinstance(top["rules"], list):
        raise InputError("rules: must be a list of at least one rule")
    rules = [_rule(entry, f"rules[{position}]") for position, entry in enumerate(top["rules"])]
    return Policy(rules, top.get("version"), top.get("description"), _certificate(top.get("certificate", {})))


def _certificate(value: object) -> Certificate | None:
    if not members(value, "certificate"):
        return None
    try:
        check_json(value, "certificate")
        return msgspec.json.decode(encode(value), type=Certificate)
    except InputError, msgspec.DecodeError:
        message = "certificate: is not as tune wrote it; tune again, or remove the certificate"
        raise PolicyDefinitionError(message, kind=ErrorKind.CERTIFICATE) from None


def _rule(value: object, place: str) -> Rule:
    entry = _fields(value, place, ("question", "pass"), ("review",))
    name = entry["question"]
    if not isinstance(name, str) or not name:
        raise InputError(f"{place}.question: must be a question's id")
    rule = _predicate(name, entry["pass"], f"{place}.pass")
    if "review" not in entry:
        return rule
    review = _predicate(name, entry["review"], f"{place}.review")
    if type(review) is not type(rule):
        raise InputError(f"{place}.review: must be of the same type as pass")
    return msgspec.structs.replace(rule, review=review)


def _predicate(name: str, value: object, place: str) -> Rule:
    predicate = _fields(value, place, (), ("noul", "choice", "score", *_FLOORS))
    if len(predicate.keys() - _FLOORS.keys()) != 1:
        raise InputError(f"{place}: needs exactly one of noul, choice and score")
    floors = {
        field: _fields(predicate[key], f"{place}.{key}", ("min",))["min"]
        for key, field in _FLOORS.items()
        if key in predicate
    }
    try:
        if "choice" in predicate:
            return ChoiceRule(name, _labels(predicate["choice"], f"{place}.choice"), **floors)
        if "score" in predicate:
            return ScoreRule(name, **_thresholds(predicate["score"], f"{place}.score", _THRESHOLDS), **floors)
        if floors:
            raise InputError(f"{place}: a noul has no confidence or probability; limit it with min and max")
        return NoulRule(name, **_thresholds(predicate["noul"], f"{place}.noul", ("min", "max")))
    except PolicyDefinitionError as error:
        raise InputError(f"{place}.{error}") from None


def _labels(value: Any, place: str) -> Any:
    if not isinstance(value, Mapping):
        return value
    if len(_fields(value, place, (), ("in", "not_in"))) != 1:
        raise InputError(f"{place}: needs exactly one of in and not_in")
    return In(value["in"]) if "in" in value else NotIn(value["not_in"])


def _thresholds(value: object, place: str, allowed: Collection[str]) -> dict[str, Any]:
    return {_THRESHOLDS[key]: number for key, number in _fields(value, place, (), allowed).items()}


def _fields(value: object, place: str, required: Collection[str], optional: Collection[str] = ()) -> Mapping[str, Any]:
    found = fields(value, place, required, optional, quote=False)
    for key, member in found.items():
        if member is None:  # the typed rules would take it for "no condition"
            raise InputError(
                f"{place}.{key}: must not be null; give it a value, or leave it out".removeprefix(f"{_TOP}.")
            )
    return found


def _predicate_json(rule: Rule | None) -> dict[str, Any] | None:
    if rule is None:
        return None
    floors = {
        key: {"min": floor} for key, field in _FLOORS.items() if (floor := getattr(rule, field, None)) is not None
    }
    if not isinstance(rule, ChoiceRule):
        thresholds = _given({key: getattr(rule, field, None) for key, field in _THRESHOLDS.items()})
        return {"noul" if isinstance(rule, NoulRule) else "score": thresholds, **floors}
    if isinstance(rule.choice, str):
        return {"choice": rule.choice, **floors}
    return {"choice": {"in" if isinstance(rule.choice, In) else "not_in": list(rule.choice.labels)}, **floors}


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
