"""The labels of a Choice, or the levels of a Score, as claims."""

import re
from dataclasses import dataclass, field

from judgevet.local.prose import prose, spaced
from judgevet.local.zero_shot.grammar import as_claim, as_statements
from judgevet.local.zero_shot.instructions import Instructions, sort_out
from judgevet.local.zero_shot.nouls import ABOUT, BRACKETS
from judgevet.local.zero_shot.sentences import as_sentence, listed, pattern
from judgevet.questions import Choice, Question, Score

SHORTLIST = 16
_MOST_CASES = 12

# These describe no text. They say that no other option fits, which only the other options can show.
_NO_OTHER_FITS = pattern(
    r"^(?:others?|misc\w*|none|neither|n/?a|general|unknown|unclear|unsure|uncertain|undetermined|indeterminate"
    r"|ambiguous|unspecified|unstated|undecid\w+|unclassifi\w+|uncategori\w+|unrelated|irrelevant|inconclusive"
    r"|unreadable|silent|off.topic|out of scope|no idea|no match|fallback|default)\W*$"
    r"|\b(?:can ?not|can'?t|could ?n[o']t|unable to|(?:impossible|not possible|hard|no way|too \w+) to)"
    r" (?:be |\w+ly )?(?:tell|told|say|determin|decid|know|judg|classif|identif|assess|infer|establish|rat)"
    r"|\b(?:not enough|insufficient|too little|lacks?(?: enough)?|no|needs? more) (?:info|detail|context|evidence)"
    r"|\b(?:does|do) ?n[o']t (?:say|know|specify|state|indicate|tell|fit|apply|belong|\w+ enough)\b"
    r"|\b(?:not|isn't|never) (?:\w+ly )?(?:specified|stated|mentioned|given|known|clear|sure|applicable|listed)\b"
    r"|\b(?:none of|(?:something|anything|everything|all) else|(?:any|all|no) other|fits no|nothing (?:fits|applies))\b"
    r"|\b(?:is|remains) (?:unclear|unknown|ambiguous)\b|\b(?:of|listed|covered) (?:the )?above\b"
)
_ABSENCE = pattern(r"^(?:no|not|none|nothing)\b")
_ABOUT_THE_TEXT = pattern(r"\b(?:this|it|text|message|email|ticket|mention|ask|say|request|contain|includ|report)")
_PICK = (
    r"(?:(?:please |always |only )?(?:choose|pick|select|use|answer|return|say|assign|route|send|mark|label|classify"
    r"|rate)(?: it| them)?(?: as| to)? )"
)
_NAME, _CASE = r"(?P<name>.{1,40}?)", r"(?P<case>.+)"
_RULES = [
    pattern(rf"{_PICK}?{_NAME}(?: only)?(?: if| when| whenever| for| means| covers| includes| is for| =|:) {_CASE}"),
    pattern(rf"(?:if|when|for) {_CASE}, (?:then )?(?:{_PICK}|it is |it's )?{_NAME}"),
    pattern(rf"(?:treat |count )?{_CASE} (?:go(?:es)? to|belongs? (?:to|in|under)|counts? as|as|is|are) {_NAME}"),
]


@dataclass
class Option:
    """`text` is the option in words. It holds as far as any of its `claims` does. A `fallback` holds by default.

    The model tends to want all of a long description to hold. So the `cases` that it lists are also weighed alone.
    """

    name: str
    text: str
    fallback: bool
    claims: list[str] = field(default_factory=list)
    cases: list[str] = field(default_factory=list)


def is_taxonomy(question: Question) -> bool:
    return isinstance(question, Choice) and len(question.criteria) > SHORTLIST


def option_texts(question: Choice | Score) -> list[str]:
    """Each label or level in words."""
    if isinstance(question, Score):
        return [spaced(prose(level)) for level in question.criteria]
    return [
        f"{_label_words(label)}: {prose(description)}" if description else _label_words(label)
        for label, description in question.criteria.items()
    ]


def read_options(question: Choice | Score) -> tuple[list[Option], Instructions]:
    """A claim is the question followed by one answer. In a large taxonomy, the labels are put as topics."""
    bearing, skipped = sort_out(question.instructions)
    names = list(question.criteria) if isinstance(question, Choice) else map(str, range(len(question.criteria)))
    options = [_option(name, text) for name, text in zip(names, option_texts(question), strict=True)]
    asked = [each for each in bearing if each.endswith("?")] or bearing[:1]
    instructions = Instructions(asked=asked, skipped=skipped)
    for sentence in bearing:
        for clause in () if sentence in asked else sentence.rstrip(". ").split("; "):
            _place(clause, options, instructions, bearing.index(sentence) < bearing.index(asked[0]))
    frame = ABOUT if not asked or is_taxonomy(question) else "{}"
    opening = [each if each.endswith("?") else as_sentence(each) for each in asked]
    for option in options:
        option.cases = _cases(option.text) if option.claims and not is_taxonomy(question) else []
        option.claims = [" ".join([*opening, as_sentence(frame.format(claim))]) for claim in option.claims]
    _read_as_yes_or_no(options, " ".join(asked))
    return options, instructions


def _cases(text: str) -> list[str]:
    description = BRACKETS.sub("", text).split(": ", 1)[-1]
    cases = [case for part in re.split(r"\. |: ", description) for case in listed(part)]
    return [as_claim(case, ABOUT) for case in cases] if 1 < len(cases) <= _MOST_CASES else []


def _read_as_yes_or_no(options: list[Option], question: str) -> None:
    """Silence is a no to "Does it mention a pet?". To "Do they have a pet?" it is "unknown", if that is on offer."""
    by_name = {option.name.lower(): option for option in options}
    if {"yes", "no"} <= by_name.keys() and (statements := as_statements(question)):
        by_name["yes"].claims.append(statements[0])
        if sum(option.fallback for option in options) > 1 and not _ABOUT_THE_TEXT.search(question):
            by_name["no"].fallback = False


def _option(name: str, text: str) -> Option:
    """Of "Sales, or anything that fits no other team", only "Sales" can be weighed."""
    pieces = re.split(r"(: |,? or |; | / |\. )", text)[::2]
    if not any(map(_NO_OTHER_FITS.search, pieces)):
        return Option(name, text, any(map(_ABSENCE.match, text.split(": ", 1))), [text])
    rest = ", ".join(piece for piece in pieces if not _NO_OTHER_FITS.search(piece))
    return Option(name, rest or text, True, [rest] if len(rest.split()) > 2 else [])


def _place(clause: str, options: list[Option], instructions: Instructions, leads: bool) -> None:
    """A rule such as "Choose billing if a charge is disputed" is one more way for its option to hold."""
    for form in _RULES:
        match = form.fullmatch(clause)
        if match and (option := _meant(_label_words(match["name"].strip("'\"` ")), match["case"], options)):
            if _NO_OTHER_FITS.search(match["case"]) or _share(option.text, match["case"]) >= 0.6:
                instructions.skipped.append(f"{clause}.")  # it repeats the option
            else:
                option.claims.append(match["case"])
            return
    instructions.add_remark(f"{clause}.", leads)


def _meant(name: str, case: str, options: list[Option]) -> Option | None:
    """The option with that name. Levels have none, so there it is the one that says much the same."""
    for option in options:
        if name in (_label_words(option.name), option.text.partition(":")[0].lower().rstrip(".")):
            return option
    if _NO_OTHER_FITS.search(name):
        return next((option for option in options if option.fallback), None)
    nearest = max(options, key=lambda option: _share(option.text, case))
    return nearest if len(name.split()) <= 2 and _share(nearest.text, case) >= 0.6 else None


def _share(text: str, within: str) -> float:
    words = _words(text)
    return len(words & _words(within)) / len(words) if len(words) > 2 else 0


def _words(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.lower())}


def _label_words(label: str) -> str:
    return spaced(label).lower().rstrip("?") or label
