"""The claims in a text that is checked against a source, such as a chatbot's reply.

Greetings and citation marks claim nothing, and no source supports them. "Mark Lee" or "It costs $9" claims nothing
that can be checked without the question that it answers.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from judgevet.local.zero_shot.fields import QUESTIONS, SOURCES, words_in
from judgevet.local.zero_shot.grammar import is_clause
from judgevet.local.zero_shot.sentences import pattern, sentences, word_set

_FRAGMENT_WORDS = 3
_LEAD_CHARACTERS = 300
_DOCUMENTS = "|".join(sorted(SOURCES | word_set("documentation faq guide handbook information manual policy text")))
_MARKS = pattern(
    r"(?m)^[ \t]*(?:\d{1,2}[.)]|[-*\u2022]|#+) |\*\*| ?\[(?:\^|doc ?|source ?)?\d{1,2}(?:, ?\d{1,2})*\]"
    rf"|\b(?:according to|based on) (?:the|our|your) (?:\w+ )?(?:{_DOCUMENTS})s?(?: provided)?, "
)
_SOURCE_LINE = pattern(r"(?m)^\(?(?:sources?|references?): (\S+(?: \S+){0,5})$")
_ITEM = re.compile(r"(?:\d{1,2}[.)]|[-*\u2022]) ")
_HEADING = re.compile(r"#+ .{1,60}|\*\*[^*.!]{1,60}\*\*:?")
_BARE_REPLY = pattern(r"^\s*(yes|no|sure|certainly|absolutely|of course)[.!]\s+(?=\w)")
_NEW_SUBJECT = pattern(r" ?, (?:and |but )?(?=(?:I|it|he|she|they|we)\b)")
_DEPENDENT = pattern(r"\b(?:if|when\w*|unless|once|after|before|because|since|as|while|although|though|until)\b")
_LEANS_ON_QUESTION = pattern(r"(?:yes|no|it|they|he|she)\b")
# A courtesy has one of these phrases, and no word outside the list, so that it cannot hide a fact.
_COURTESY = pattern(
    r"\b(?:hi|hello|thanks?|questions?|hope|let me know|feel free|(?:happy|glad) to|anything else|here (?:is|are)"
    r"|here's|sorry|apolog\w+|I understand|regards|good luck|(?:great|nice|good) day)\b"
)
_COURTEOUS_WORDS = word_set(
    """a about absolutely additional am an answer answers any anything apologies apologise apologize are ask asking
    assist assistance be best can certainly completely concern confusion contacting course d day details do else
    excellent feel follow for found frustrating frustration further glad go good great happy have having hear hello help
    helpful helps here hi hope how i if inconvenience information is kind know let like luck m me more must need nice of
    or other out patience please question questions re reach reaching really regards s see so sorry steps sure thank
    thanks that the there this to trouble understand us very was we what with would yes you your"""
)


class Checked(NamedTuple):
    """`claims` is empty where nothing can be checked."""

    claims: list[str]
    skipped: list[str]


def read_checked(text: str, other_fields: Mapping[str, str]) -> Checked:
    claims: list[str] = []
    skipped: list[str] = []

    def claim_in(line: re.Match[str]) -> str:
        """ "Source: the returns page" only names one. "Source: returns are free" claims something."""
        if is_clause(line[1]):
            return line[1]
        skipped.append(line[0])
        return ""

    whole = "\n".join(_under_their_headings(_SOURCE_LINE.sub(claim_in, text)))
    for sentence in sentences(_BARE_REPLY.sub(r"\1, ", _MARKS.sub("", whole))):
        if _is_courtesy(sentence):
            skipped.append(sentence)
        elif any(map(str.isalnum, sentence)):
            claims += _unjoined(sentence)
    question = _question_in(other_fields)
    if claims and question and (_LEANS_ON_QUESTION.match(claims[0]) or not is_clause(claims[0])):
        claims[0] = f"{question} {claims[0]}"
    elif len(claims) == 1 and len(claims[0].split()) <= _FRAGMENT_WORDS and not is_clause(claims[0]):
        claims = []
    return Checked(claims, skipped)


def _under_their_headings(text: str) -> Iterator[str]:
    """The lines. "Costs $9" claims nothing alone, so each takes the heading or the "The Pro plan:" that it is under."""
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.lstrip().startswith("```")]
    heading = lead = ""
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        words, is_item = _MARKS.sub("", line).strip(), bool(_ITEM.match(line))
        # With no claim below it to carry its words, a heading is checked as any other line is.
        has_claim_below = following and not (_HEADING.fullmatch(following) or _is_courtesy(following))
        can_lead = has_claim_below and len(words) <= _LEAD_CHARACTERS
        if can_lead and _HEADING.fullmatch(line):
            heading, lead = "" if _is_courtesy(words) else f"{words.rstrip(':')}: ", ""
        elif can_lead and words.endswith(":") and not (is_item or following.endswith(":")):
            *before, last = sentences(words)
            yield from before
            lead = "" if _is_courtesy(last) else f"{last} "
        else:
            yield words if _is_courtesy(words) else f"{heading}{lead}{words}"
            lead = lead if is_item and _ITEM.match(following) else ""


def _unjoined(sentence: str) -> list[str]:
    """Chat runs sentences together with a comma, and the model lets a supported one carry its neighbour."""
    parts = _NEW_SUBJECT.split(sentence)
    return parts if not _DEPENDENT.search(parts[0]) and all(map(is_clause, parts)) else [sentence]


def _is_courtesy(sentence: str) -> bool:
    words = re.findall(r"\w+", sentence.lower().replace("feel free", ""))
    return bool(_COURTESY.search(sentence)) and _COURTEOUS_WORDS.issuperset(words)


def _question_in(fields: Mapping[str, str]) -> str | None:
    """The last question of the field that holds what was asked."""
    for name, text in fields.items():
        found = sentences(text) if words_in(name) & QUESTIONS or text.endswith("?") else []
        asked = [each for each in found if each.endswith("?")] or found
        if asked and len(asked[-1]) <= _LEAD_CHARACTERS:
            return f"{asked[-1].rstrip('.?')}?"
    return None
