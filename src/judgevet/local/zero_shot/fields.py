"""The fields of a state, and which of them a question names."""

import re
from collections.abc import Iterator, Mapping

from judgevet.local.prose import prose, spaced
from judgevet.local.zero_shot.sentences import word_set
from judgevet.state import State

# What people call a text that is checked, and one that it is checked against. Either may stand for its fellows.
CHECKED = word_set(
    """answer assertion caption claim completion conclusion generation headline hypothesis output paraphrase prediction
    reply response statement summary"""
)
SOURCES = word_set(
    """article chunk citation context doc document evidence excerpt fact knowledge original paper passage premise quote
    reference snippet source transcript truth"""
)
QUESTIONS = word_set("asked prompt query question")
TEXTS = CHECKED | SOURCES | QUESTIONS | word_set("bio body comment description message note post review subject title")
_FILLERS = word_set("a an the this that of in s text field given provided retrieved")
_LABEL = re.compile(r"(?:^[ \t]{0,8}|(?<=[.?!\"] ))([A-Za-z][A-Za-z_]{1,20}(?: [A-Za-z]{2,15})?):\s", re.MULTILINE)


def fields_of(state: State) -> dict[str, str]:
    """By dotted path. A text has fields where it is laid out as "Context: ... Answer: ..."."""
    if isinstance(state, Mapping):
        return dict(_flattened(state, ""))
    if not isinstance(state, str):
        return {}
    labels = [label for label in _LABEL.finditer(state) if words_in(label[1]) & TEXTS]
    found: dict[str, str] = {}
    for label, end in zip(labels, [*(each.start() for each in labels[1:]), len(state)], strict=False):
        found[label[1]] = f"{found.get(label[1], '')} {state[label.end() : end]}".strip()
    return found


def _flattened(state: Mapping[str, object], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in state.items():
        yield f"{prefix}{key}", "" if value in (None, [], {}) else prose(value)
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")


def words_in(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[a-z0-9]+", spaced(text).lower())} - _FILLERS - {""}


def best_named(phrase: str, fields: Mapping[str, str]) -> str | None:
    """The one field that the phrase names best: in backticks, or else by the most of its name's words."""
    quoted = [name for name in re.findall(r"`([^`]+)`", phrase) if name in fields]
    if quoted:
        return str(quoted[0])
    said = words_in(phrase)
    shares = {name: len(said & own) / len(own) for name in fields if (own := words_in(name.rpartition(".")[2]))}
    best = [name for name, share in shares.items() if share == max(shares.values()) > 0]
    if len(best) > 1:  # "the customer's message" means the message
        best = [name for name in best if said & words_in(name) & TEXTS]
    return best[0] if len(best) == 1 else None


def surely_named(question: str, fields: Mapping[str, str]) -> list[str]:
    """Fields that the question points at. "The order" may just mean an order, but "the body" means that text."""

    def is_named(name: str) -> bool:
        key = name.rpartition(".")[2]
        if f"`{name}`" in question or f"`{key}`" in question:
            return True
        if not re.search(rf"(?i)\b(?:{re.escape(key)}|{re.escape(spaced(key))})\b", question):
            return False
        is_identifier = key != spaced(key) and key in question
        # "The message" may well mean the whole state, with its subject line.
        return is_identifier or f"{key} field" in question or bool(words_in(key) & TEXTS - {"message", "post"})

    return [name for name in fields if is_named(name)]
