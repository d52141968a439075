"""Questions that set one field of a state against another.

The model can tell whether one text supports another, and no more. It cannot tell a contradiction from a text on
another matter, or whether a reply answers its question. Such comparisons are recognised so that they are not guessed.
"""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from judgevet.local.prose import spaced
from judgevet.local.zero_shot.fields import CHECKED, QUESTIONS, SOURCES, TEXTS, best_named, surely_named, words_in
from judgevet.local.zero_shot.sentences import pattern, word_set

Relation = Literal["supports", "same", "contradicts", "other"]

_BACKED = (
    r"(?:un)?supported|backed(?: up)?|grounded|entailed|implied|justified|substantiated|confirmed|verified|verifiable"
    r"|corroborated|warranted|inferred|derived|deduced|concluded|drawn|based(?: \w+ly)?|attributable|(?:un)?faithful"
    r"|true|(?:in)?consistent|(?:in)?accurate|correct|found|contained|stated|present|follows?(?: \w+ly)?|comes?|sticks?"
    r"|stays?|agrees?|aligns?|aligned|in line"
)
_BACKS = (
    r"supports?|backs?(?: up)?|entails?|impl(?:y|ies)|justif(?:y|ies)|substantiates?|confirms?|proves?|corroborates?"
    r"|verif(?:y|ies)|evidence for"
)
_REFLECTS = r"\w+ly (?:reflect|represent|summari[sz]e|describe)s?|(?:accurate|faithful|fair) summary of|match(?:es)?"
_INVENTS = r"hallucinat\w+|fabricat\w+|made.up|makes? (?:\w+ )?up|invent\w*|go(?:es)? beyond|unsupported|ungrounded"
_NOT_IN = r"(?:information|facts|details|claims|anything|something) (?:that (?:is|are) )?(?:not in|absent from|beyond)"
_OTHER = (
    r"answers?(?= the| `| what)|address(?:es)?|responds? to|relevant|related?|meets?|satisf(?:y|ies)|covers?|compared?"
    r"|same|similar|differ\w*|duplicates?|than|appears? in|fits?|follows?|compl(?:y|ies)|resolves?"
)
# The words for a relation, and whether the source is named before them. The first that finds two fields is taken.
_RELATIONS: list[tuple[str, Relation, bool]] = [
    (r"contradict\w*|conflicts?|disagrees?|at odds|refute[sd]?", "contradicts", False),
    (r"the same (?:thing|meaning|answer|facts?|information)|equivalent|paraphrases?(?= of| the| `)", "same", False),
    (rf"(?:{_BACKED}),? (?:by|in|on|from|with|to|within|given|according to|based on|against)", "supports", False),
    (r"only (?:uses?|contains?|states?) \w+ (?:from|in)|(?:uses?|contains?) only \w+ (?:from|in)", "supports", False),
    (_NOT_IN, "supports", False),
    (_REFLECTS, "supports", False),
    (_BACKS, "supports", True),
    (rf"{_INVENTS}|grounded|(?:un)?faithful|supported|(?:in)?consistent|(?:in)?accurate|agree", "supports", False),
    (r"(?:correct|true)(?=\W*$)", "supports", False),
    (_OTHER, "other", False),
]
_FORMS = [(pattern(rf"(.*?)\b(?:{cue})\b(.*)"), relation, first) for cue, relation, first in _RELATIONS]
_DENIED = pattern(rf"{_INVENTS}|{_NOT_IN}|\b(?:unfaithful|inconsistent|inaccurate)\b")
_SIDE_BY_SIDE = pattern(r"\b(?:between|against|versus|vs|compar\w+|discrepanc\w+|(?:mis)?match\w*)\b")
_STANDARDS = word_set("criteria guideline policy requirement rubric rule term")
_PROVISO = pattern(r"(.+?),? (?:without|with no) (.+)")
_UNFAITHFUL = pattern(rf"{_INVENTS}|\b(?:add|contradict|distort|embellish|exaggerat|extra|over(?:reach|stat)|speculat)")
_NEGATION = pattern(
    r"(?:\bnot|n't|\bcannot|\bfails? to|\bfree (?:of|from)|\bno|\bwithout|\bavoids?)(?: be| \w+ly| any)* ?$"
)


class Comparison(NamedTuple):
    """`denied` is for a question whose yes means that the relation does not hold."""

    relation: Relation
    source: str = ""
    checked: str = ""
    denied: bool = False


_UNRESOLVED = Comparison("other")


def comparison_in(question: str, fields: Mapping[str, str], background: str = "") -> Comparison | None:
    """None where the question compares nothing."""
    texts = {name: text for name, text in fields.items() if any(map(str.isalpha, text))}
    if proviso := _PROVISO.fullmatch(question):
        main = comparison_in(proviso[1], fields)
        if main is not None:  # "without overreach or contradiction" only says again what support is
            return main if main.relation == "supports" and _UNFAITHFUL.search(proviso[2]) else _UNRESOLVED
    for form, relation, source_first in _FORMS:
        if not (match := form.fullmatch(question)):
            continue
        before, after = match.groups()
        source_words, checked_words = (before, after) if source_first else (after, before)
        pair = _pair(source_words, checked_words, question, fields, texts, relation)
        if pair is None:
            # On a plain text, "Does the summary match the document?" has nothing to go on.
            if relation != "other" and words_in(source_words) & SOURCES and words_in(checked_words) & CHECKED:
                return _UNRESOLVED
            continue
        if pair[0] not in texts:
            return _UNRESOLVED
        denied = bool(_DENIED.search(question[len(before) : len(question) - len(after)])) != bool(
            _NEGATION.search(before)
        )
        return Comparison(relation, *pair, denied)
    if _compares_somehow(f"{background} {question}", texts):
        return _UNRESOLVED
    named = surely_named(question, fields)
    return _UNRESOLVED if len(named) > 1 and not _lists(question, named) else None


def _compares_somehow(wording: str, texts: Mapping[str, str]) -> bool:
    """It sets two fields side by side, or holds one to the rules in another."""
    phrases = [name for name, text in texts.items() if " " in text]
    said = words_in(wording)
    named = [name for name in phrases if (own := words_in(name)) and own <= said]
    if len(named) > 1 and _SIDE_BY_SIDE.search(wording):
        return True
    return len(phrases) > 1 and any(words_in(name) & _STANDARDS for name in named)


def _lists(question: str, names: list[str]) -> bool:
    """ "Does the subject or the body mention a refund?" names two fields, and compares nothing."""
    name = "|".join(re.escape(spaced(each.rpartition(".")[2])) for each in names)
    return bool(re.search(rf"(?i)(?:{name})`?,? (?:or|and) (?:in )?(?:the )?`?(?:{name})", spaced(question)))


def _pair(
    source_words: str,
    checked_words: str,
    question: str,
    fields: Mapping[str, str],
    texts: Mapping[str, str],
    relation: Relation,
) -> tuple[str, str] | None:
    """The source's field and the checked one."""
    # In "Given the context, is the answer true?", the opening clause names the source.
    opening, _, checked_words = checked_words.rpartition(", ")
    checked = _field(checked_words, fields)
    others = {name: text for name, text in fields.items() if name != checked}
    source = _field(source_words, others) or _field(opening, others)
    if source is None and len(named := surely_named(question, fields)) == 2:  # "Do `a` and `b` agree?"
        checked = checked if checked in named else named[1]
        source = next(name for name in named if name != checked)
    if source is None and checked and relation != "other" and words_in(f"{checked} {checked_words}") & TEXTS:
        unnamed = [name for name in texts if name != checked]
        source = _only([name for name in unnamed if words_in(name) & SOURCES])
        source = source or (_only(unnamed) if words_in(source_words) & TEXTS else None)
    if checked is None and source and (relation == "other" or words_in(checked_words) & TEXTS):
        checked = _only([name for name in texts if name != source])
    if checked is None or source is None:
        return None
    spelt_out = words_in(source) <= words_in(source_words) and words_in(checked) <= words_in(checked_words)
    if relation != "other" and spelt_out and " " in fields[source] and " " in fields[checked]:
        return source, checked
    # {"customer": "Ann", "plan": "Pro"} holds no texts to compare.
    is_text = [
        name in surely_named(question, fields) or words_in(name) & TEXTS or len(fields[name].split()) > 3
        for name in (source, checked)
    ]
    return (source, checked) if all(is_text) or (any(is_text) and source not in texts) else None


def _field(phrase: str, fields: Mapping[str, str]) -> str | None:
    if named := best_named(phrase, fields):
        return named
    kinds = [kind for kind in (CHECKED, SOURCES, QUESTIONS) if words_in(phrase) & kind]
    return _only([name for name in fields if any(words_in(name) & kind for kind in kinds)])


def _only(names: list[str]) -> str | None:
    return names[0] if len(names) == 1 else None
