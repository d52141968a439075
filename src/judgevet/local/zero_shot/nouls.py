"""A yes/no question as a formula over claims."""

import re
from collections.abc import Iterator

from judgevet.local.zero_shot.formulas import Formula, combine
from judgevet.local.zero_shot.grammar import (
    as_claim,
    as_statements,
    is_clause,
    lacks_subject,
    opens_phrase,
    takes_object,
)
from judgevet.local.zero_shot.instructions import Instructions, Role, parts
from judgevet.local.zero_shot.sentences import as_sentence, listed, lower_first, pattern
from judgevet.questions import Noul

ABOUT = "This text is about {}"
_MOST_ALTERNATIVES = 8

# The model finds what a text shows, not what it lacks. So "free of X" is weighed as "contains X", and turned round.
_SUBJECT = r"((?:(?!that |or |and |says |if |who )[\w'`-]+ ){1,5}?)"
_TEXT = r"((?:it|this|(?:the|this) (?:\w+ )?(?:text|message|reply|response|answer|comment|post|review|email|tone)) )"
_SAYING = (
    r"((?:\w+ly )?(?:acknowledge|address|apologi[sz]e|ask|cite|contain|describe|disclose|discuss|explain|express|give"
    r"|greet|includ|list|mention|name|offer|promise|provide|quote|refer|reveal|say|specify|state|thank|us)\w*\b.*)"
)
_ADVERB = r"(?:(?!reply )\w+ly )?"
_HOLDS = r"(?:contain|include|mention|give|use|make|cite|show)s?"
_DOES_NOT = r"(?:(?:fail|neglect|forget)(?:s|ed)? to|(?:does|do|did) ?n[o']t|never)"
_ABSENCES = [
    (pattern(form), presence)
    for form, presence in (
        (rf"{_SUBJECT}(?:is |are |was |were )?{_ADVERB}(?:free|devoid) (?:of|from) (.+)", r"\1contains \2"),
        (rf"{_SUBJECT}{_ADVERB}{_DOES_NOT} {_SAYING}", r"\1\2"),
        (rf"{_SUBJECT}{_ADVERB}(?:avoid(?:s|ed)?|refrains? from) (\w+ing .+)", r"\1is \2"),
        (rf"{_SUBJECT}{_ADVERB}(?:avoids?|lacks?|omits?|leaves? out|is missing(?= an? | the )) (.+)", r"\1contains \2"),
        (rf"{_SUBJECT}({_HOLDS}) no (.+)", r"\1\2 \3"),
        (rf"{_SUBJECT}({_HOLDS}) neither (.+) nor (.+)", r"\1\2 \3 or \4"),
        (rf"{_TEXT}(is) not (.+)", r"\1\2 \3"),
        (rf"{_TEXT}(?:is )?(?:written )?without (.+)", r"\1contains \2"),
        (r"there (is|are) no (.+)", r"there \1 \2"),
        (r"no (.+ (?:is|are) (?:cited|mentioned|given|included|stated|present|provided|used).*)", r"some \1"),
        (r"(.+) (is|are) (?:missing|absent|omitted) from (the .+)", r"\1 \2 in \3"),
    )
]
_REST = pattern(r"\b(?:(?:any|every|some)thing else|any other|otherwise|no such)\b")  # says only that it is no yes
_NAMES_THE_TEXT = pattern(r"(?:it|this|th(?:e|is) \w+) is ?\.")
_CONTRAST = pattern(r",? \(?(?:rather than|as opposed to) ([^()]+?)\)?\.$")
_EXAMPLES = pattern(r"\((?:e\.g\.|for example|such as|like|including),? ([^()]+)\)")
BRACKETS = re.compile(r" ?\([^()]*\)")


def noul_formula(question: Noul, instructions: Instructions) -> Formula | None:
    """None for a question that says nothing."""
    criteria = question.criteria or {}
    yes, no = ([as_claim(part, ABOUT) for part in parts(criteria.get(side))] for side in ("true", "false"))
    stated = [_stated(statements_of(sentence), instructions.definitions) for sentence in instructions.asked]
    affirming = [*stated, combine("any", *(_weighed([claim]) for claim in yes))] if yes else stated
    denying: list[Formula] = [_as_reply(claim) for claim in no if not (affirming and _REST.search(claim))]
    if not affirming:
        return combine("not", combine("any", *denying)) if denying else None

    def conditions(role: Role) -> list[Formula]:
        return [_weighed([as_claim(text, ABOUT)]) for kind, text in instructions.conditions if kind == role]

    formula = combine("any", combine("average", *affirming), *conditions("enough"))
    formula = combine("except", formula, *denying, *conditions("exception"))
    return combine("all", formula, *conditions("needed"), *(combine("not", veto) for veto in conditions("veto")))


def statements_of(sentence: str) -> list[str]:
    """With no question to turn round, it is already a statement, or a fragment such as "Spam?"."""
    words = len(sentence.split())
    frame = "This text is {}" if words == 1 else ABOUT if words == 2 or sentence.lower().startswith("a") else "{}"
    return as_statements(sentence) or [as_claim(sentence, frame)]


def _stated(wordings: list[str], definitions: dict[str, str]) -> Formula:
    """A definition takes the place of its term, since the user's sense of a word outranks the model's."""
    clauses = []
    for term, meaning in definitions.items():
        used = pattern(rf"\b(?:an? )?['\"]?{re.escape(term)}\b['\"]?")
        if not used.search(wordings[0]):
            continue
        if is_clause(meaning) or lacks_subject(meaning):
            clauses.append(_weighed([as_claim(meaning, ABOUT)]))
            # What follows the term still has to hold: "Is it a P1 from a paying customer?"
            wordings = [used.sub("something", each) for each in wordings if len(used.split(each)[-1].split()) > 1]
            if not wordings:
                return combine("all", *clauses)
        elif " or " in meaning and _NAMES_THE_TEXT.fullmatch(used.sub("", wordings[0])):
            wordings = [as_claim(meaning, ABOUT)]  # a message about a fire is not itself "a fire"
        else:
            wordings = [meaning.join(used.split(each)) for each in wordings]
    return combine("all", _weighed(wordings), *clauses)


def _weighed(wordings: list[str]) -> Formula:
    if contrast := _CONTRAST.search(wordings[0]):  # left in, it draws the answer to whichever side the text is nearer
        wanted = [_CONTRAST.sub(".", each) for each in wordings]
        stem = _stem(wanted[0].rstrip("."), contrast[1])
        other = f"{stem} {contrast[1]}." if stem else as_claim(contrast[1], ABOUT)
        return combine("except", _weighed(wanted), _as_reply(other))
    if (presence := as_presence(wordings[0])) is not None:
        return combine("not", _present([presence]))
    return _present(wordings)


def as_presence(statement: str) -> str | None:
    """The opposite of a statement that something is absent. None for any other statement."""
    for absence, presence in _ABSENCES:
        if match := absence.fullmatch(statement):
            return as_sentence(match.expand(presence))
    return None


def _present(wordings: list[str]) -> Formula:
    """The model tends to want every item of a long list to hold, even after "or". So each is also weighed alone."""
    whole = combine("wordings", _as_reply(wordings[0]), wordings[-1])
    if examples := _EXAMPLES.search(wordings[0]):
        instances = [as_claim(each, ABOUT) for each in listed(examples[1])[:_MOST_ALTERNATIVES]]
        whole = combine("any", whole, combine("average", whole, combine("any", *instances)))
    alternatives = [_as_reply(as_sentence(each)) for each in _alternatives(BRACKETS.sub("", wordings[0]).rstrip("."))]
    if not 2 <= len(alternatives) <= _MOST_ALTERNATIVES:
        return whole
    return combine("average", whole, combine("any", *alternatives))


def _as_reply(statement: str) -> str:
    """Put as a reply, a claim is held more to what the text means, and less to its words."""
    return f"Yes, {lower_first(statement)}"


def _alternatives(statement: str) -> Iterator[str]:
    """Of "It asks for a refund, a return or money back", three statements that start with "It asks for"."""
    start, found, last = statement.replace(", or ", " or ").rpartition(" or ")
    if not found or re.search(r"\b(whether|not|no|never|without|either)\b", start) or re.match("not|more|less", last):
        return
    opening, *items = [*re.split(", | or ", start), last]
    if opens_phrase(items[0].partition(" ")[0]) == "noun" and all(map(is_clause, items)):
        yield from (opening, *items)
    elif len(items) > 1 and (stem := _stem(opening, items[0])):
        yield opening
        yield from (f"{stem} {item}" for item in items)


def _stem(opening: str, item: str) -> str:
    """The statement less its last phrase, which `item` can stand in for. Empty if too little is left."""
    words, first = opening.split(), item.partition(" ")[0]
    kind = opens_phrase(first)
    # The last phrase starts as the item does. Failing that, it starts after a nearby preposition or verb.
    alike = [at for at, word in enumerate(words) if at and (word == first or (kind and opens_phrase(word) == kind))]
    nearby = [at for at in range(max(2, len(words) - 3), len(words)) if takes_object(words[at - 1])]
    start = (alike or nearby or [len(words) - 1])[-1]
    return " ".join(words[:start]) if start > 1 else ""
