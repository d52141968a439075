"""Whether the default state column can be trusted.

In many exports `state` is a province or a status, and the text is in another column. Judging "CA" or "open" would pass
every row, so where the first rows look like that, the user is asked. A wrong doubt costs one option.
"""

import re
from collections.abc import Iterator
from itertools import islice

from judgevet.datasets.columns import LABEL_PREFIX, Columns, fold
from judgevet.datasets.rows import Row
from judgevet.errors import InputError

_SAMPLE_ROWS = 50
_NOT_CONTENT = (LABEL_PREFIX, "judgevet_", "answer.", "probability.")  # the prefixes of an export's own columns
_FLAGS = {"yes", "no", "y", "n", "true", "false", "0", "1"}
_NAME = re.compile(r"\w[\w .,'&/()-]{0,39}")
_TEXT_COLUMN = re.compile("text|body|comment|message|description|title|subject|summary|content|review|feedback|note")
# Two words in a row, or a run of a script that has no spaces: Thai, kana or Chinese characters.
_PROSE = re.compile(r"[^\W\d][,.!?]? [^\W\d]|[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{3}")


def unless_doubtful(rows: Iterator[Row], columns: Columns) -> Iterator[Row]:
    """A column that the user named is never doubted, so no row is read ahead for it."""
    head = [] if columns.state else list(islice(rows, _SAMPLE_ROWS))
    sample = [row for row in head if row.state_columns and row.state]
    if sample:
        (column,) = sample[0].state_columns
        states = [str(row.state).strip() for row in sample]
        if _are_categories(column, states) and (rival := _likelier_column(sample, states, columns)):
            raise InputError(
                f"the column {column!r} holds short values such as a status or a place, and {rival!r:.40} holds text; "
                "say which to judge with `state_columns`"
            )
    yield from head
    yield from rows


def _are_categories(column: str, states: list[str]) -> bool:
    if fold(column) == "text":  # short texts are honest, but a contact list's "may we text you?" is not one
        return all(state.casefold() in _FLAGS for state in states)
    repeating = len(set(states)) <= len(states) / 2
    most_words = 5 if repeating else 3
    names = [state for state in states if _NAME.fullmatch(state) and len(state.split()) <= most_words]
    sentences = [name for name in names if name.endswith(".") and " " in name]
    return len(names) - len(sentences) > len(states) / 2


def _likelier_column(sample: list[Row], states: list[str], columns: Columns) -> str | None:
    """The unused column with the most text, among those that are named like text or hold some."""
    used = set(map(fold, ["id", "expected", *sample[0].state_columns, *columns.named]))
    usual_length = sorted(map(len, states))[len(states) // 2]
    lengths: dict[str, int] = {}
    for row in sample:
        for name, cell in (row.columns or {}).items():
            folded = fold(name)
            if folded in used or folded.startswith(_NOT_CONTENT):
                continue
            text = "" if cell is None else str(cell)
            named_like_text = _TEXT_COLUMN.search(folded) and not text.isdecimal()
            if named_like_text or (len(text) > usual_length and _PROSE.search(text)):
                lengths[name] = lengths.get(name, 0) + len(text)
    return max(lengths, key=lambda name: lengths[name], default=None)
