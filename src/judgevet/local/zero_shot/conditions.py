"""Replies that leave out a condition of their source.

The model takes "Returns are free if the item is unused" to support "Returns are free", which misleads whoever acts on
it. So a claim is weighed twice more: as holding only under conditions, and as always holding. Only the passage that it
comes from is read, since the model holds a condition anywhere in a text against every claim.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from judgevet.local.zero_shot.fields import words_in
from judgevet.local.zero_shot.sentences import lower_first, pattern, sentences, word_set

# By how much, in log-odds, a passage must favour the hedged wording over the universal one.
CONDITIONAL = 1.0

_REPLIES = word_set("answer completion generation output reply response")
_YES_OR_NO = re.compile(r"^(?:Yes|No),? ")
_OWN_LIMIT = pattern(
    r"\b(?:if|unless|when\w*|where|once|until|before|after|provided|long as|except|excluding|apart from|but|only"
    r"|subject to|depend\w*|must|requires?|some|certain|eligible|qualifying|maximum)\b"
)
_REFERS_BACK = pattern(r"\*|(?:however|but|except\w*|to qualify)\b|.*\b(?:this|these|eligible)\b")
_SMALL_WORDS = word_set(
    """a already also an and any are as at be been by can do does for from had has have i if in is it its may my no not
    of on or our s that the their them they this to was we were will with yes you your"""
)
_STEM_LETTERS = 4


class Probe(NamedTuple):
    passage: str
    hedged: str
    universal: str


def is_reply(field: str) -> bool:
    """A summary is not held to its source's conditions, since leaving things out is its job."""
    return bool(words_in(field) & _REPLIES)


def probes_of(claims: list[str], source: str, said: str) -> Iterator[Probe]:
    """For the claims that state no limit, and whose passage has words beyond those `said` in the reply and question."""
    stated, mentioned = [(sentence, _stems(sentence)) for sentence in sentences(source)], _stems(said)
    for claim in claims if stated else ():
        bare = _YES_OR_NO.sub("", claim.rpartition("? ")[2]).rstrip(".")  # a short answer comes after its question
        passage = _passage(_stems(bare), stated)
        if not _OWN_LIMIT.search(bare) and _stems(passage) - mentioned:
            yield Probe(passage, f"{bare} only under certain conditions.", f"In all cases, {lower_first(bare)}.")


def _passage(words: set[str], stated: list[tuple[str, set[str]]]) -> str:
    """The sentence that shares most words with a claim, and the next if that goes on about it."""
    nearest = max(range(len(stated)), key=lambda at: len(words & stated[at][1]))
    following = stated[nearest + 1 : nearest + 2]
    kept = [sentence for sentence, stems in following if words & stems or _REFERS_BACK.match(sentence)]
    return " ".join([stated[nearest][0], *kept])


def _stems(text: str) -> set[str]:
    words = re.findall(r"\w+", text.lower())
    return {word.removesuffix("s")[:_STEM_LETTERS] for word in words if word not in _SMALL_WORDS}
