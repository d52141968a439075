"""A question as descriptions for the image model to match. Nothing here runs a model.

The model only tells how well a description fits a picture. It cannot count, read, compare or apply a rule, and it
overlooks "not". So a question is answered only in the forms below, and any other is turned down.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from judgevet import reasons
from judgevet.local.prose import prose
from judgevet.local.zero_shot.instructions import parts
from judgevet.local.zero_shot.nouls import BRACKETS, as_presence, statements_of
from judgevet.local.zero_shot.options import Option
from judgevet.local.zero_shot.reading import Reading
from judgevet.local.zero_shot.sentences import listed, pattern
from judgevet.questions import Choice, Noul

_PICTURE = (
    r"(?:(?:the|this|these|any|an?|each|every) )?(?:\w+ )?(?:photo(?:graph)?|image|picture|snapshot|listing|text)s?"
)
_IN_THE_PICTURE = pattern(rf",? ?\b(?:(?:shown|seen|visible|pictured) )?(?:anywhere )?(?:in|on|from) {_PICTURE}\b,?")
_SHOWN = [
    pattern(
        rf"(?:{_PICTURE}|this|it) (?:\w+ly )?(?:(?:shows?|contains?|depicts?|includes?|has|have|features?|is of)"
        rf"|is(?= an? )(?: {_PICTURE} of)?) (?P<thing>.+)"
    ),
    pattern(r"(?:there (?:is|are)|(?:you|we|one) can see) (?P<thing>.+?)(?: visible| present)?"),
    pattern(r"(?P<thing>.+?) (?:is|are|can be) (?:\w+ly )?(?:visible|shown|present|pictured|seen)"),
]
_DESCRIBED = pattern(
    r"(?:(?:the|this|these|an?) )?(?P<subject>.+?) "
    r"(?P<verb>is|are|was|were|ha(?:s|ve) been|looks?|appears?|seems?|has|have|shows?|contains?)"
    r"(?: to be)? (?P<quality>.+)"
)
_ANYTHING = pattern(rf"{_PICTURE}|it|this|(?:any|some)thing|(?:item|product|object|part|good|piece|unit)s?")
_ANYONE = pattern(r"people|(?:a )?(?:person|human|(?:human )?face)s?|(?:any|some)(?:one|body)")
_FLAWED = (
    r"damage|defect|broken|crack|scratch|dent(?:s|ed)?\b|torn|tears?\b|stain(?!less)|flaw(?!less)|rust|corro|worn|wear\b"
    r"|dirt|crush|leak|bent|chip(?:s|ped)\b|fault|anomal|mou?ld|rotten|holes?\b|spoil|contamina|ripped|burn"
)
_SOUND = r"undamaged|unbroken|intact|flawless|pristine|clean\b|(?:good|perfect|new|mint) (?:condition|shape|order)"
_IS_FLAWED, _IS_SOUND = pattern(rf"\b(?:{_FLAWED})"), pattern(rf"\b(?:{_SOUND})")
_OF_CONDITION = pattern(rf"\b(?:{_FLAWED}|{_SOUND}|condition|quality|severe|severity)")
_NUMBER = r"(?:\d+|two|three|four|five|six|seven|eight|nine|ten)"
_NEEDS_MORE = pattern(
    r"\b(?:how (?:many|much|old|long|big)|number of|at (?:least|most)|than|exactly|only one|both|all of|every|each"
    r"|same|match\w*|consistent|agree\w*|correspond\w*|as described|differ\w*|support\w*|confirm\w*|prove\w*"
    r"|description|claimed|the claim|according|says?|reads?|spell\w*|legible|readable|dated?|expir\w+|serial|price"
    r"|amount|total|left|right|above|below|behind|upside"
    r"|blurr\w*|focus|sharp|\w*exposed|resolution|black and white|gr[ae]yscale"
    r"|should|must|accept\w*|approv\w*|valid|(?:un)?safe|compl[iy]\w*|authentic|genuine|fake|legal|eligible|worth"
    r"|fraud\w*|correct\w*|proper\w*|suitable|appropriate|allowed|policy|caus\w+|why|who)\b"
)
_COUNTS = pattern(rf"\b{_NUMBER}\b|['\"]\w.*['\"]")
_DENIES = pattern(r"\b(?:not|no|none|never|without|neither|nothing|missing|absent|lacks?)\b|n't\b")

Kind = Literal["presence", "kinds", "quality", "condition"]


@dataclass(frozen=True)
class Captions:
    """By outcome, the `descriptions` of which any may fit. An outcome with none holds where nothing else does.

    A Noul's outcomes are no and yes. If `must_match`, a picture that fits no description cannot be told.
    """

    descriptions: tuple[tuple[str, ...], ...] = ()
    kind: Kind = "kinds"
    must_match: bool = True
    cannot_tell: str | None = None

    def turned_round(self) -> Captions:
        return replace(self, descriptions=self.descriptions[::-1])

    def to_json(self) -> dict[str, Any]:
        return {"cannot_tell": self.cannot_tell} if self.cannot_tell else {"matches": self.descriptions}


_BEYOND = Captions(cannot_tell=reasons.NOT_A_DESCRIPTION)


def captions_of(reading: Reading) -> Captions:
    instructions = reading.instructions
    has_rules = instructions.conditions or instructions.definitions or instructions.unusable
    if has_rules or len(instructions.asked) > 1 or any(len(option.claims) > 1 for option in _ruled(reading)):
        return _BEYOND
    if isinstance(reading.question, Noul):
        return _noul(reading.question, reading.asked)
    return _options(reading)


def _ruled(reading: Reading) -> list[Option]:
    """A "yes" gets the question itself for a second claim, and any other option only from a rule."""
    return [option for option in reading.options if option.name.lower() != "yes"]


def _noul(question: Noul, asked: str) -> Captions:
    yes, no = (tuple(map(_plain, parts((question.criteria or {}).get(side)))) for side in ("true", "false"))
    if _NEEDS_MORE.search(" ".join([_plain(asked), *yes])):
        return _BEYOND
    if yes and no and not _DENIES.search(" ".join(yes + no)):
        return Captions((no, yes), "condition" if _OF_CONDITION.search(" ".join((asked, *yes, *no))) else "kinds")
    if asked:
        return _statement(statements_of(asked)[0])
    return _presence(yes) if yes and not _DENIES.search(" ".join(yes)) else _BEYOND


def _statement(statement: str) -> Captions:
    if (presence := as_presence(statement)) is not None:
        return _statement(presence).turned_round()
    text = _plain(statement)
    if _DENIES.search(text) or _COUNTS.search(text):
        return _BEYOND
    for form in _SHOWN:
        if shown := form.fullmatch(text):
            thing = shown["thing"].removeprefix("any ").removeprefix("visible ")
            if _IS_FLAWED.search(thing) or _IS_SOUND.search(thing):
                return _condition("an object", thing, thing, is_named=False)
            return _presence(listed(thing))
    if not (described := _DESCRIBED.fullmatch(text)):
        return _BEYOND
    is_named, quality = not _ANYTHING.fullmatch(described["subject"]), described["quality"].removeprefix("any ")
    quality = quality.removeprefix("about ")
    subject = f"a {described['subject']}" if is_named else "something" if quality.startswith("taken") else "an object"
    link = "with" if described["verb"].rstrip("s") in ("ha", "have", "show", "contain") else "that is"
    if _IS_FLAWED.search(quality) or _IS_SOUND.search(quality):
        return _condition(subject, quality, f"{subject} {link} {quality}", is_named=is_named)
    if not is_named and quality.startswith(("a ", "an ")):
        return _presence(listed(quality))
    return Captions(((subject,), tuple(f"{subject} {link} {each}" for each in listed(quality))), "quality", is_named)


def _presence(things: Sequence[str]) -> Captions:
    """A picture of one person fits "people" badly."""
    people = ("a person", "a man", "a woman") if any(map(_ANYONE.fullmatch, things)) else ()
    return Captions(((), tuple(dict.fromkeys([*things, *people]))), "presence", must_match=False)


def _condition(subject: str, quality: str, whole: str, *, is_named: bool) -> Captions:
    opposite = f"{subject} that is damaged" if _IS_SOUND.search(quality) else f"{subject} in perfect condition"
    return Captions(((opposite,), (whole,)), "condition", must_match=is_named)


def _options(reading: Reading) -> Captions:
    question, options = reading.question, reading.options
    names = [option.name.lower() for option in options]
    if isinstance(question, Choice) and {"yes", "no"} <= set(names):
        # Whatever else is on offer can only mean that the picture does not settle it.
        as_noul = _noul(Noul(instructions=reading.asked), reading.asked)
        return _BEYOND if as_noul.cannot_tell else _spread(as_noul, names)
    texts = [_plain(_description(question, option)) for option in options]
    if _NEEDS_MORE.search(_plain(reading.asked)) or all(_COUNTS.match(text) for text in texts):
        return _BEYOND
    of_condition = _OF_CONDITION.search(" ".join([reading.asked, *texts]))
    # A picture of a cup fits "kitchenware and furniture" badly, and must not go to "other" for that.
    has_fallback = any(option.fallback for option in options)
    descriptions: list[tuple[str, ...]] = []
    for option, text in zip(options, texts, strict=True):
        if of_condition and (text == "none" or (_DENIES.search(text) and _IS_FLAWED.search(text))):
            descriptions.append(("an object in perfect condition",))
        elif option.fallback:
            descriptions.append(())
        elif _DENIES.search(text):
            return _BEYOND
        else:
            descriptions.append(tuple(dict.fromkeys([text, *(text.split(" and ") if has_fallback else ())])))
    if not any(descriptions):
        return _BEYOND
    return Captions(
        tuple(descriptions), "condition" if of_condition else "kinds" if isinstance(question, Choice) else "quality"
    )


def _spread(noul: Captions, names: list[str]) -> Captions:
    by_name = dict(zip(("no", "yes"), noul.descriptions, strict=True))
    return replace(noul, descriptions=tuple(by_name.get(name, ()) for name in names))


def _description(question: object, option: Option) -> str:
    described = question.criteria[option.name] if isinstance(question, Choice) else None
    return prose(described) if described and not option.fallback else option.text


def _plain(text: str) -> str:
    """The model was trained on captions in lower case."""
    return " ".join(_IN_THE_PICTURE.sub(" ", BRACKETS.sub("", text)).lower().split()).strip(" .?!")
