"""Claims that leave out a condition of their source.

The model takes "Returns are free if the item is unused" to support "Returns are free". Whether the condition matters
depends on the reader's case, so such a claim is neither supported nor false. It is found by its words.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from judgevet.local.zero_shot.sentences import pattern, sentences, word_set

_CONDITION = pattern(
    r"\b(?:if|unless|(?:provided|providing) (?:that|you|they|it|the)|(?:as|so) long as(?! \d)|on condition|^should"
    r"|except|excluding|subject to|only (?:for|in|on|at|to|with|when|while|after|during|by)|when(?:ever)?)\b"
)
# These limit an offer or a rule. In a story they only give details, which a summary may leave out.
_LIMIT = pattern(
    r"(?P<offer>\b(?:free|charge|included|available|allowed|permitted|covered|valid|accepted|waived|refundable) )"
    r"(?:for|on|to|with|until|during)\b|^with\b|\b(?:within|for the first|(?:over|above|under|below|up to)(?= \W?\d))\b"
)
# A sentence that limits the one before it.
_EXCEPTION = pattern(
    r"(?:\*|to (?:qualify|be eligible)|exce(?:pt|ptions?)\b|(?:however, )?(?:this|that|it|the offer)(?: \w+)? "
    r"(?:(?:does not|doesn't) (?:apply|cover|include)|excludes|(?:applies|is) only|only applies|requires))"
)
# "Asks if" opens a question, and "if you need help" says only who will care.
_NO_CONDITION = pattern(
    r"\b(?:ask|check|know|see|wonder|sure|clear|even|as|what|let)\w{0,3}(?: \w+)? if\b|\bnot only\b"
    r"|\bif (?:needed|necessary|you(?:'d| would)? (?:like|need|prefer|want|wish|have (?:any )?questions))\b"
)
_STORY = pattern(r"\b(?:was|were|had|did|said)\b|\bwhen (?:\w+ ){1,3}\w+ed\b")
_ANY_LIMIT = pattern(
    r"\b(?:if|unless|when\w*|where|once|until|before|after|provided|long as|except|excluding|but|only|subject to"
    r"|depend\w*|must|requires?|some|certain|eligible|qualifying)\b"
)
_SMALL_WORDS = word_set(
    """a already also an and any are as at be been by can do does for from had has have i in is it its may my no not of
    on or our s that the their them they this to was we were will with yes you your"""
)
_STEM_LETTERS = 4
_LEAST_SHARED = 0.5


class _Sentence(NamedTuple):
    """Both are sets of stems. `condition` has only those that the rest of the sentence lacks."""

    statement: set[str]
    condition: set[str]


def drops_a_condition(claims: Iterable[str], source: str, said: str) -> bool:
    """`said` is all the text beside the source. A condition may be met in the question, or follow its claim."""
    stated, mentioned = _read(source), _stems(said)
    if not any(each.condition for each in stated):
        return False
    for claim in claims:
        words = _stems(claim)
        # Of sentences that share as much with the claim, one with no condition is its ground.
        nearest = max(stated, key=lambda each: (len(words & each.statement), not each.condition))
        rests_on_it = len(words & nearest.statement) > _LEAST_SHARED * len(words)
        is_left_out = len(nearest.condition & mentioned) <= _LEAST_SHARED * len(nearest.condition)
        has_own_limit = _ANY_LIMIT.search(claim.rpartition("? ")[2])  # a short answer comes after its question
        if nearest.condition and rests_on_it and is_left_out and not has_own_limit:
            return True
    return False


def _read(source: str) -> list[_Sentence]:
    read: list[_Sentence] = []
    for sentence in sentences(source):
        if read and (exception := _EXCEPTION.match(sentence)) and not sentence.startswith(("* ", "**")):
            read[-1].condition.update(_stems(sentence[exception.end() :]) - read[-1].statement)
        read.append(_split(sentence))
    return read


def _split(sentence: str) -> _Sentence:
    opening = _opening_of_condition(sentence)
    if opening is None:
        return _Sentence(_stems(sentence), set())
    condition, _, rest = sentence[opening.end() :].partition(", ")
    statement = _stems(f"{sentence[: opening.start()]} {opening.groupdict().get('offer') or ''} {rest}")
    return _Sentence(statement, _stems(condition) - statement)


def _opening_of_condition(sentence: str) -> re.Match[str] | None:
    if sentence.endswith("?") or _NO_CONDITION.search(sentence):
        return None
    opening = _CONDITION.search(sentence)
    if _STORY.search(sentence):
        return None if opening is None or opening[0].lower().startswith("when") else opening
    return opening or _LIMIT.search(sentence)


def _stems(text: str) -> set[str]:
    words = re.findall(r"\w+", text.lower())
    return {word.removesuffix("s")[:_STEM_LETTERS] for word in words if word not in _SMALL_WORDS}
