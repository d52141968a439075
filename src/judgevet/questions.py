"""The three kinds of question. Encoded as JSON, each is its own wire format."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import force_setattr

from judgevet import limits
from judgevet.documents import check_json, fields, fingerprint, load_json, members, suggestion
from judgevet.errors import InputError, located

Wording = str | dict[str, Any] | list[Any]

question_fingerprint = fingerprint


class _Question(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type"):
    instructions: Wording | None = None

    def __post_init__(self) -> None:
        _check_wording(self.instructions, "instructions")

    def __hash__(self) -> int:
        return hash(type(self))


class Noul(_Question, frozen=True, kw_only=True, tag="noul"):
    """A yes/no question, answered with the probability of yes. `criteria` may describe "true" and "false"."""

    criteria: Mapping[str, Wording | None] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.criteria is not None:
            force_setattr(self, "criteria", _descriptions(fields(self.criteria, "criteria", (), ("true", "false"))))


class Choice(_Question, frozen=True, kw_only=True, tag="choice"):
    """A question answered with one label. `criteria` maps each label to a description, or to None."""

    criteria: Mapping[str, Wording | None]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.criteria, Mapping):
            raise InputError('criteria must map each label to a description or null, as in {"low": null, "high": null}')
        force_setattr(self, "criteria", _descriptions(members(self.criteria, "criteria")))


class Score(_Question, frozen=True, kw_only=True, tag="score"):
    """A question answered with a position on a rubric. `criteria` describes the levels, lowest first."""

    criteria: Sequence[Wording]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.criteria, list | tuple):
            raise InputError('criteria must be a list of levels, lowest first, as in ["poor", "good"]')
        for position, level in enumerate(self.criteria):
            if level is None:
                raise InputError(f"criteria[{position}] is null; describe every level")
            _check_wording(level, f"criteria[{position}]")
        force_setattr(self, "criteria", list(self.criteria))


Question = Noul | Choice | Score
Questions = Mapping[str, Question]
AnyQuestions = Mapping[str, Question | Mapping[str, Any]]

_TYPES: dict[str, Callable[..., Question]] = {"noul": Noul, "choice": Choice, "score": Score}


def type_name(value: Struct) -> str:
    """ "noul", "choice" or "score", for a question or an answer."""
    return str(value.__struct_config__.tag)


def is_blank(wording: Wording | None) -> bool:
    return not (wording.strip() if isinstance(wording, str) else wording)


def parse_questions(text: str) -> dict[str, Question]:
    """Read questions from JSON `text`."""
    return as_questions(load_json(text))


def as_questions(questions: AnyQuestions) -> dict[str, Question]:
    """Typed questions that are fit to ask, from typed or wire-format ones."""
    if not 1 <= len(members(questions, "questions")) <= limits.QUESTIONS:
        raise InputError(f"give between 1 and {limits.QUESTIONS} questions, not {len(questions)}")
    typed = {}
    for name, question in questions.items():
        if not isinstance(name, str) or not name:
            raise InputError("a question's id must be a non-empty string")
        check_json(name, "a question's id")
        typed[name] = question if isinstance(question, _Question) else _from_wire(name, question)
        if fault := _incompleteness(typed[name]):
            raise InputError(f"question {name!r}: {fault}")
    return typed


def _from_wire(name: str, value: object) -> Question:
    place = f"question {name!r}"
    found = fields(value, place, ("type",), ("instructions", "criteria"))
    kind = found["type"]
    if kind == "box":
        raise InputError(
            f"{place}: TypeSafe's box type gives a place in an image, which policies do not cover; "
            "use noul, choice or score here, and ask for boxes with TypeSafe's own SDK"
        )
    if not isinstance(kind, str) or kind not in _TYPES:
        raise InputError(f"{place}: type must be noul, choice or score{suggestion(kind, _TYPES)}")
    with located(place):
        return _TYPES[kind](instructions=found.get("instructions"), criteria=found.get("criteria"))


def _incompleteness(question: Question) -> str | None:
    if isinstance(question, Noul):
        wordings = [question.instructions, *(question.criteria or {}).values()]
        return "a noul needs instructions or criteria that are not blank" if all(map(is_blank, wordings)) else None
    unit, most = ("labels", limits.LABELS) if isinstance(question, Choice) else ("levels", limits.LEVELS)
    count = len(question.criteria)
    return None if 2 <= count <= most else f"criteria must hold 2 to {most} {unit}, not {count}"


def _descriptions(criteria: Mapping[str, Any]) -> dict[str, Wording | None]:
    for label, description in criteria.items():
        if not isinstance(label, str) or not label:
            raise InputError("criteria: a label must be a non-empty string")
        if description is not None:
            _check_wording(description, f"criteria[{label!r:.40}]")
    check_json("".join(criteria), "a label")
    return dict(criteria)


def _check_wording(value: object, place: str) -> None:
    if value is not None and not isinstance(value, str | Mapping | list):
        raise InputError(f"{place} must be text, an object or an array")
    check_json(value, place)
