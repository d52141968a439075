"""A question as claims about a state, which is what the entailment model can weigh."""

import re
from collections.abc import Iterator, Mapping

from judgevet.local.prose import prose, spaced
from judgevet.local.zero_shot.grammar import as_claim, as_sentence, as_statement, sentences
from judgevet.questions import Choice, Noul, Question, Score, Wording

SHORTLIST = 16

_ABOUT = "This text is about {}"
_ASKING_FIELDS = ("question", "instructions", "instruction", "task", "prompt")
_CATCH_ALL = re.compile(r"others?|none( of (the above|these))?|neither|(something|anything|everything) else|misc\w*")


def noul_claims(question: Noul) -> tuple[list[str], list[str], list[str]]:
    """The instructions as a statement, if there are any; the claims that describe yes; those that describe no."""
    criteria = question.criteria or {}
    yes, no = ([as_claim(part, _ABOUT) for part in _parts(criteria.get(side))] for side in ("true", "false"))
    asked = sentences(_asked(question.instructions))
    statements = [statement for sentence in asked if (statement := as_statement(sentence))]
    if asked and not statements:
        # With no question to turn round, it is already a statement, or a fragment such as "Spam?".
        fragment = next((sentence for sentence in asked if sentence.endswith("?")), " ".join(asked))
        statements = [as_claim(fragment, "This text is {}" if len(fragment.split()) == 1 else _ABOUT)]
    # What follows the question, such as "Answer yes if ...", describes a yes.
    return statements[:1], statements[1:] + yes, no


def option_texts(question: Choice | Score) -> list[str]:
    """Each label or level in words."""
    if isinstance(question, Score):
        return [spaced(prose(level)) for level in question.criteria]
    return [
        f"{_label_words(label)}: {prose(description)}" if description else _label_words(label)
        for label, description in question.criteria.items()
    ]


def option_claims(question: Choice | Score) -> list[str]:
    """The question followed by each answer in turn. In a large taxonomy, the labels are put as topics."""
    asked = sentences(_asked(question.instructions))
    opening = [sentence for sentence in asked if sentence.endswith("?")] or asked
    frame = _ABOUT if not asked or is_taxonomy(question) else "{}"
    return [" ".join([*opening, as_sentence(frame.format(text))]) for text in option_texts(question)]


def is_taxonomy(question: Question) -> bool:
    return len(question.criteria or ()) > SHORTLIST


def claims_of(question: Question) -> list[str]:
    return (
        [claim for side in noul_claims(question) for claim in side]
        if isinstance(question, Noul)
        else option_claims(question)
    )


def is_catch_all(label: str) -> bool:
    return _CATCH_ALL.fullmatch(_label_words(label)) is not None


def _label_words(label: str) -> str:
    return spaced(label).lower().rstrip("?") or label


def _asked(instructions: Wording | None) -> str:
    if isinstance(instructions, Mapping):
        named = [instructions[field] for field in _ASKING_FIELDS if instructions.get(field)]
        instructions = named[:1] or list(instructions.values())
    return "\n".join(_parts(instructions))


def _parts(wording: object) -> Iterator[str]:
    """Each item of a list stands alone."""
    for part in wording if isinstance(wording, list) else [wording]:
        if part and (text := prose(part).strip()):
            yield text
