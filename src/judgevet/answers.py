"""Typed answers, and the one check that an answer fits its question.

Values stay as the provider sent them: nothing is rounded or renormalised. None stands for a value that the provider
left out.

A provider with no ground for an answer sets `cannot_tell` to the reason. Such an answer never passes, and is handed on
with flat numbers, so that a reader who does not know the mark is not misled.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from numbers import Integral, Real
from operator import mul
from typing import Any

from msgspec import Struct, field
from msgspec.structs import asdict, force_setattr, replace

from judgevet.errors import ProviderResponseError
from judgevet.questions import Choice, Noul, Question, Questions, Wording, type_name

# Hosted services round each value to two decimals, so a sum or a comparison can be off by that much.
ROUNDING = 0.01 + 1e-9
# With many labels, rounding alone could explain any total. Answers that account for less than this say nothing.
_LEAST_TOTAL = 0.1


class NoulAnswer(Struct, frozen=True, gc=False, repr_omit_defaults=True, tag_field="type", tag="noul"):
    """The probability of yes."""

    noul: float
    cannot_tell: str | None = None

    def __post_init__(self) -> None:
        if self.cannot_tell is not None:
            _check_reason(self.cannot_tell)
        if type(self.noul) is not float or not 0.0 <= self.noul <= 1.0:
            force_setattr(self, "noul", _number(self.noul, "noul"))


class ChoiceAnswer(Struct, frozen=True, tag_field="type", tag="choice"):
    choice: str
    confidence: float | None = None
    probabilities: dict[str, float] | None = None
    cannot_tell: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.choice, str):
            raise TypeError("choice must be a string")
        _settle_distribution(self, str)
        if self.probabilities and self.choice not in self.probabilities:
            raise ValueError("the chosen label has no probability")


class ScoreAnswer(Struct, frozen=True, tag_field="type", tag="score"):
    """`score` is the expected level, from 0 to the last level's position."""

    score: float
    confidence: float | None = None
    legend: dict[int, Any] | None = None
    probabilities: dict[int, float] | None = None
    cannot_tell: str | None = None

    def __post_init__(self) -> None:
        _settle_distribution(self, int)
        force_setattr(self, "legend", {**self.legend} if self.legend else None)
        top = max(self.legend) if self.legend else 1_000_000
        if type(top) is not int:
            raise TypeError("legend must be keyed by int")
        if type(self.score) is not float or not 0.0 <= self.score <= top:
            force_setattr(self, "score", _number(self.score, "score", top))


Answer = NoulAnswer | ChoiceAnswer | ScoreAnswer


class Usage(Struct, frozen=True, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None

    def __post_init__(self) -> None:
        for count in (self.input_tokens, self.output_tokens):
            if count is not None:
                if type(count) is not int:
                    raise TypeError("a token count must be an int or None")
                if count < 0:
                    raise ValueError("a token count cannot be negative")


class SystemOneResponse(Struct, frozen=True):
    """A provider's reply. `model` is the resolved model, which may differ from the name that was asked for."""

    model: str
    usage: Usage = Usage()
    answers: dict[str, Answer] = field(default_factory=dict)
    seen_in_training: bool = False
    request_id: str | None = None
    cached: bool = False

    @property
    def nouls(self) -> dict[str, NoulAnswer]:
        return {name: answer for name, answer in self.answers.items() if isinstance(answer, NoulAnswer)}

    @property
    def choices(self) -> dict[str, ChoiceAnswer]:
        return {name: answer for name, answer in self.answers.items() if isinstance(answer, ChoiceAnswer)}

    @property
    def scores(self) -> dict[str, ScoreAnswer]:
        return {name: answer for name, answer in self.answers.items() if isinstance(answer, ScoreAnswer)}


def choice_answer(probabilities: Mapping[str, float]) -> ChoiceAnswer:
    """The likeliest label in `probabilities`, with confidence by TypeSafe's formula: 0 if flat, 1 if certain."""
    label = max(probabilities, key=probabilities.__getitem__)
    count = len(probabilities)
    confidence = (count * probabilities[label] - 1) / (count - 1)
    return ChoiceAnswer(label, min(1.0, max(0.0, confidence)), dict(probabilities))


def order_free_choice(probabilities: Mapping[str, float]) -> ChoiceAnswer:
    """`choice_answer`, but of labels that tie the first by name is chosen, whatever order they came in."""
    return replace(choice_answer(probabilities), choice=max(sorted(probabilities), key=probabilities.__getitem__))


def score_answer(levels: Sequence[Wording], probabilities: Sequence[float]) -> ScoreAnswer:
    """The expected one of `levels`, given their `probabilities`.

    Confidence is by TypeSafe's formula: the spread around the mode, against a flat distribution's.
    """
    by_level = dict(enumerate(probabilities))
    last = len(levels) - 1
    mode = max(by_level, key=by_level.__getitem__)
    spread = sum(share * abs(level - mode) for level, share in by_level.items())
    flat_spread = sum(abs(level - last / 2) for level in by_level) / len(levels)
    score = min(float(last), expected_level(by_level))
    return ScoreAnswer(score, max(0.0, 1 - spread / flat_spread), dict(enumerate(levels)), by_level)


def cannot_tell(question: Question, reason: str) -> Answer:
    """The answer to `question` of a model that has no ground for one, for a `reason` such as "language"."""
    answer: Answer
    if isinstance(question, Noul):
        answer = NoulAnswer(0.5)
    elif isinstance(question, Choice):
        shares = dict.fromkeys(question.criteria, 1 / len(question.criteria))
        answer = ChoiceAnswer(min(shares), 0.0, shares)
    else:
        answer = score_answer(question.criteria, [1 / len(question.criteria)] * len(question.criteria))
    return type(answer)(**{**asdict(answer), "cannot_tell": reason})


def answer_to_json(answer: Answer) -> dict[str, Any]:
    fields = {"type": type_name(answer), **asdict(answer)}
    if answer.cannot_tell is None:
        del fields["cannot_tell"]
    return fields


def expected_level(probabilities: Mapping[int, float]) -> float:
    return float(sum(map(mul, probabilities, probabilities.values(), strict=True)))


def misfit(question: Question, answer: object) -> str | None:
    """Why `answer` cannot be an answer to `question`, or None when it can."""
    if isinstance(question, Noul):
        if isinstance(answer, NoulAnswer):
            return None
    elif isinstance(question, Choice):
        if isinstance(answer, ChoiceAnswer):
            return _choice_misfit(question.criteria, answer)
    elif isinstance(answer, ScoreAnswer):
        return _score_misfit(len(question.criteria), answer)
    return "is missing" if answer is None else f"is not a {type_name(question)} answer"


def self_contradiction(question: Question, answer: Answer | None) -> str | None:
    """A further check on what a service sent: its score may leave the mean by what rounding explains, and no more."""
    if not isinstance(answer, ScoreAnswer) or answer.probabilities is None:
        return None
    levels = len(question.criteria or ())
    if abs(answer.score - expected_level(answer.probabilities)) <= ROUNDING * (1 + levels * (levels - 1) / 2):
        return None
    return "has a score that is not the mean of its probabilities"


def no_verdict(name: str, fault: str) -> str:
    return f"the answer to {name!r} {fault}, so there is no verdict"


def check_response(response: object, questions: Questions) -> SystemOneResponse:
    """The response with one fitting answer to each question, in the questions' order."""
    if not isinstance(response, SystemOneResponse) or not isinstance(response.answers, Mapping):
        raise ProviderResponseError("the provider did not return a SystemOneResponse")
    if not (isinstance(response.model, str) and response.model and isinstance(response.usage, Usage)):
        raise ProviderResponseError("the provider's response needs a model name and a Usage")
    answers, flattened = response.answers, {}
    for name, question in questions.items():
        if fault := misfit(question, answers.get(name)):
            raise ProviderResponseError(no_verdict(name, fault))
        if reason := answers[name].cannot_tell:
            flattened[name] = cannot_tell(question, reason)
    if not flattened and list(answers) == list(questions):
        return response
    in_order = {name: answers[name] for name in questions} | flattened
    return SystemOneResponse(**{**asdict(response), "answers": in_order})


def _choice_misfit(labels: Mapping[str, object], answer: ChoiceAnswer) -> str | None:
    shares = answer.probabilities or {answer.choice: 1.0}
    ceiling = shares[answer.choice] + ROUNDING
    for label, share in shares.items():
        if label not in labels:
            return "names a label that the question does not offer"
        if share > ceiling:
            return "selects a label that is not the most probable one"
    return None


def _score_misfit(count: int, answer: ScoreAnswer) -> str | None:
    levels = _positions(count)
    on_scale = (
        answer.score <= count - 1
        and (answer.legend is None or answer.legend.keys() == levels)
        and (answer.probabilities is None or levels.issuperset(answer.probabilities))
    )
    return None if on_scale else f"is not on the question's scale of 0 to {count - 1}"


@cache
def _positions(count: int) -> frozenset[int]:
    return frozenset(range(count))


def _number(value: object, name: str, most: float = 1.0) -> float:
    if type(value) is not float:
        if isinstance(value, bool) or not isinstance(value, Real):
            raise TypeError(f"{name} must be a number")
        value = int(value) if isinstance(value, Integral) else float(value)
    assert isinstance(value, float | int)
    if not 0 <= value <= most:
        raise ValueError(f"{name} must be between 0 and {most:g}")
    return value


def _check_reason(reason: object) -> None:
    if not isinstance(reason, str) or not reason:
        raise TypeError('cannot_tell must be a reason, such as "language", or be left out')


def _settle_distribution(answer: ChoiceAnswer | ScoreAnswer, key_type: type) -> None:
    """Every answer comes through here, so plain floats in range are let by without a call."""
    if answer.cannot_tell is not None:
        _check_reason(answer.cannot_tell)
    confidence = answer.confidence
    if confidence is not None and (type(confidence) is not float or not 0.0 <= confidence <= 1.0):
        force_setattr(answer, "confidence", _number(confidence, "confidence"))
    shares: dict[Any, float] = {**(answer.probabilities or {})}
    total = 0.0
    for key, share in shares.items():
        if type(share) is not float or not 0.0 <= share <= 1.0:
            share = shares[key] = _number(share, "a probability")
        if not isinstance(key, key_type):
            raise TypeError(f"probabilities must be keyed by {key_type.__name__}")
        total += share
    if not shares:
        if confidence == 0 and answer.probabilities is not None:  # Vercel's way to say "not available"
            force_setattr(answer, "confidence", None)
    elif abs(total - 1) > ROUNDING:
        rounded = len(shares) if total < 1 else sum(map(bool, shares.values()))  # no zero was rounded up
        if abs(total - 1) > ROUNDING * (1 + rounded / 2) or total < _LEAST_TOTAL:
            raise ValueError("probabilities must sum to 1")
    force_setattr(answer, "probabilities", shares or None)
