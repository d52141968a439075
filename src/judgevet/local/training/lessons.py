"""The training rows as distinct texts, and what each question has to learn from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from judgevet.datasets.labels import Label
from judgevet.datasets.rows import Row
from judgevet.local.engine.runtime import Floats
from judgevet.local.prose import prose
from judgevet.local.texts import NO_PICTURES, Integers, Texts
from judgevet.local.trained.encoded import Encoded
from judgevet.local.training.ridge import Examples
from judgevet.local.zero_shot.options import option_texts
from judgevet.questions import Choice, Noul, Question, Questions
from judgevet.state import State

FEWEST_EXAMPLES = 10
_VOCABULARY = 100_000


@dataclass(frozen=True)
class Lesson:
    """`rows` are a question's examples among the texts: `labelled` ones in random order, then its labels' wording."""

    question: Question
    rows: Integers
    outcomes: Integers
    families: Integers
    labelled: int

    @property
    def labels(self) -> list[Label]:
        return labels_of(self.question)

    @property
    def can_be_learnt(self) -> bool:
        counts = np.bincount(self.outcomes[: self.labelled])
        return self.labelled >= FEWEST_EXAMPLES and int((counts >= 2).sum()) >= 2

    def among(self, texts: Integers) -> Lesson:
        """The part of it that is about these texts, which are in order, as if there were no others."""
        kept = np.isin(self.rows, texts)
        rows = np.searchsorted(texts, self.rows[kept])
        return Lesson(self.question, rows, self.outcomes[kept], self.families[kept], int(kept[: self.labelled].sum()))

    def of_all(self, count: int) -> Lesson:
        """Of all so many texts, each in a family of its own. Its outcomes mean nothing."""
        every = np.arange(count)
        return Lesson(self.question, every, np.zeros(count, np.int64), every, count)

    def vocabulary(self, encoded: Encoded) -> tuple[Integers, Floats]:
        if not encoded.grams:
            return np.empty(0, np.int64), np.empty(0, np.float32)
        keys, rarity = zip(*(grams.vocabulary(self.rows, _VOCABULARY) for grams in encoded.grams), strict=True)
        return np.concatenate(keys), np.concatenate(rarity)

    def examples(self, encoded: Encoded, vocabulary: tuple[Integers, Floats]) -> Examples:
        shape = len(encoded.texts), len(vocabulary[0])
        weighed = (grams.weighed(*vocabulary) for grams in encoded.grams)
        return Examples(
            [vectors[self.rows] for vectors in encoded.vectors],
            [csr_array((values, columns, starts), shape=shape)[self.rows] for starts, columns, values in weighed],
            self.outcomes,
            self.families,
            np.arange(len(self.rows)) < self.labelled,
            len(self.labels),
            encoded.features.sharpness_by_part,
        )


class Lessons:
    """`places` says which of the `texts` each row is. Those from `first_wording` on are labels in words.

    `pictures` has the image model's vectors, by the checksum of a photo.
    """

    def __init__(
        self, rows: Sequence[Row], families: Sequence[str], questions: Questions, pictures: Mapping[str, Floats]
    ) -> None:
        # A label's own wording counts as one example of it, so that a label with no other can still be chosen.
        wordings = {
            name: [] if pictures or isinstance(each, Noul) else option_texts(each) for name, each in questions.items()
        }
        keys = [(prose(row.state).strip(), *(photo.sha256 for photo in row.item.photos)) for row in rows]
        sources: dict[tuple[str, ...], State] = {key: row.state for key, row in zip(keys, rows, strict=True)}
        self.first_wording = len(sources)
        sources |= {(text,): text for each in wordings.values() for text in each}
        by_text = [np.array([pictures[each] for each in key[1:]]) if key[1:] else NO_PICTURES for key in sources]
        self.texts = Texts([key[0] for key in sources], list(sources.values()), by_text)
        place = {key: index for index, key in enumerate(sources)}
        self.places = [place[key] for key in keys]
        family_of = np.arange(len(sources))  # a family goes by the place of its first text
        first_places: dict[str, int] = {}
        for at, family in zip(self.places, families, strict=True):
            family_of[at] = first_places.setdefault(family, at)
        self._families, self._questions = family_of, questions
        self._wordings = {name: [place[(text,)] for text in each] for name, each in wordings.items()}
        self.by_question = self.with_labels([row.expected for row in rows])

    def with_labels(self, by_row: Sequence[Mapping[str, Any] | None]) -> dict[str, Lesson]:
        lessons = {}
        for name, question in self._questions.items():
            outcome = {label: index for index, label in enumerate(labels_of(question))}
            given = dict.fromkeys(
                (at, outcome[labels[name]])
                for at, labels in zip(self.places, by_row, strict=True)
                if labels and name in labels
            )
            named = dict.fromkeys((at, index) for index, at in enumerate(self._wordings[name]))
            at_texts, outcomes = np.array([*(given | named)], np.int64).reshape(-1, 2).T
            lessons[name] = Lesson(question, at_texts, outcomes, self._families[at_texts], len(given))
        return lessons

    def sample(self, size: int) -> tuple[Texts, list[Lesson]]:
        """The first texts, and the lessons that can be learnt from them."""
        kept = np.r_[: min(size, self.first_wording), self.first_wording : len(self.texts)]
        lessons = (lesson.among(kept) for lesson in self.by_question.values())
        return self.texts.pick(kept), [lesson for lesson in lessons if lesson.can_be_learnt]


def labels_of(question: Question) -> list[Label]:
    if isinstance(question, Noul):
        return [False, True]
    return list(question.criteria) if isinstance(question, Choice) else list(range(len(question.criteria)))
