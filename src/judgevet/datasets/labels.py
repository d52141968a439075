"""Labels as people type them, read into the values that answers are compared with."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from judgevet.documents import suggestion
from judgevet.errors import ErrorKind, InputError
from judgevet.questions import Choice, Noul, Question, Questions
from judgevet.state import state_text

Label = bool | str | int

_YES_NO: dict[str, Label] = {
    **dict.fromkeys(("yes", "y", "true", "t", "1"), True),
    **dict.fromkeys(("no", "n", "false", "f", "0"), False),
}
_WRITTEN_LIST = re.compile(r"""\[\s*(?:"([^"]*)"|'([^']*)'|(\w*))\s*\]""")  # of one label or none, in a table's cell


class LabelReader:
    """Reads one question's labels: a bool for a Noul, a label for a Choice, a level's position for a Score."""

    def __init__(self, name: str, question: Question) -> None:
        self._name = name
        self._exact: dict[tuple[type, Any], Label]
        if isinstance(question, Noul):
            self._exact = {(bool, True): True, (bool, False): False}
            self._typed = _YES_NO
            self._wanted = "yes or no"
        elif isinstance(question, Choice):
            self._exact = {(str, label): label for label in question.criteria}
            self._typed = _unambiguous([(label, label) for label in question.criteria])
            self._wanted = "one of its labels"
        else:
            texts = [state_text(level) for level in question.criteria]
            self._exact = {(int, position): position for position in range(len(texts))}
            self._typed = _unambiguous([(text, position) for position, text in enumerate(texts)])
            self._wanted = f"a level's text, or its position from 0 to {len(texts) - 1}"
            # Where levels are called "1" to "5", a typed 3 is that name and never a position.
            if not any(text.strip().isdecimal() for text in texts):
                self._typed |= {str(position): position for position in range(len(texts))}

    def read(self, value: object) -> Label | None:
        """None where the label is blank."""
        if isinstance(value, str | int) and (type(value), value) in self._exact:
            return self._exact[type(value), value]
        if isinstance(value, list | tuple):  # as labelling tools export them
            if len(value) > 1:
                raise InputError(f"the question {self._name!r} has {len(value)} labels; keep one", kind=ErrorKind.LABEL)
            return self.read(value[0]) if value else None
        if value is None or value != value or not (text := str(value).strip()):  # a data frame's blank is NaN
            return None
        if isinstance(value, float) and (int, value) in self._exact:
            return int(value)
        label = self._typed.get(_fold(text))
        if label is None and (written := _WRITTEN_LIST.fullmatch(text)):
            return self.read(written[1] or written[2] or written[3])
        if label is None or (type(value) is int and type(label) is int):
            known = [known for kind, known in self._exact if kind is str]
            hint = suggestion(text, known) or f"; write {self._wanted}"
            raise InputError(
                f"the label {text!r:.40} does not fit the question {self._name!r}{hint}", kind=ErrorKind.LABEL
            )
        return label


class ExpectedReader:
    def __init__(self, questions: Questions) -> None:
        self._readers = {name: LabelReader(name, question) for name, question in questions.items()}
        self._names = _unambiguous([(name, name) for name in questions])

    def read(self, expected: Mapping[str, Any]) -> dict[str, Any] | None:
        """Labels for other questions are kept as they are, unless the name looks like a slip."""
        labels = {}
        unlabelled = None
        for typed, value in expected.items():
            name = typed if typed in self._readers else self._names.get(_fold(str(typed)), typed)
            if name in self._readers:
                value = self._readers[name].read(value)
            else:
                if unlabelled is None:
                    unlabelled = frozenset(self._readers.keys() - expected.keys())
                if hint := _likely_slip(name, unlabelled):
                    raise InputError(f"there is a label for {name!r:.40}, which is not a question{hint}")
            if value is not None and value != "":
                labels[name] = value
        return labels or None


@lru_cache(maxsize=1024)
def _likely_slip(name: str, unlabelled: frozenset[str]) -> str:
    return suggestion(name, unlabelled, closeness=0.8)


def _fold(text: str) -> str:
    """Spreadsheets change case, and turn 2 into 2.0 or 2,0; people type spaces for underscores."""
    folded = " ".join(unicodedata.normalize("NFKC", text).replace("_", " ").casefold().split())
    return re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", folded)


def _unambiguous[Meaning](spellings: list[tuple[str, Meaning]]) -> dict[str, Meaning]:
    uses = Counter(_fold(text) for text, _ in spellings)
    return {_fold(text): meaning for text, meaning in spellings if uses[_fold(text)] == 1}
