"""Fit every question on the training rows, which are encoded once, and save the model."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from judgevet.datasets.labels import Label
from judgevet.datasets.rows import Row
from judgevet.errors import located
from judgevet.local.engine.models import ENTAILMENT, MINILM
from judgevet.local.engine.runtime import encoder
from judgevet.local.prose import prose
from judgevet.local.texts import Texts, readable
from judgevet.local.trained.manifest import SHORTEST_WINDOW, Manifest
from judgevet.local.trained.model import save
from judgevet.local.trained.seen import seen_arrays
from judgevet.local.training.fitting import Fit, Fitting
from judgevet.local.training.reports import RARE, QuestionReport
from judgevet.local.training.split import Split
from judgevet.local.zero_shot.options import option_texts
from judgevet.local.zero_shot.premises import Tokenized
from judgevet.local.zero_shot.reading import Reading
from judgevet.questions import Choice, Noul, Question, Questions, question_fingerprint
from judgevet.state import State


def require_readable(rows: list[Row], questions: Questions) -> None:
    for name, question in questions.items():
        Tokenized(Reading(name, question), encoder(ENTAILMENT).tokenize)
    for row in rows:
        with located(row.place):
            readable(row.state, MINILM)


def learn(
    split: Split, questions: Questions, folder: Path, *, fast: bool, progress: Callable[[str], None]
) -> tuple[Manifest, dict[str, QuestionReport]]:
    rows = split.trained
    # A label's own wording counts as one example of it, so that a label with no other can still be chosen.
    wordings = {name: [] if isinstance(each, Noul) else option_texts(each) for name, each in questions.items()}
    states = [prose(row.state) for row in rows]
    sources: dict[str, State] = {text: row.state for text, row in zip(states, rows, strict=True)}
    sources |= {text: text for each in wordings.values() for text in each}
    texts = Texts(list(sources), list(sources.values()))
    place = {text: index for index, text in enumerate(texts.texts)}
    families = np.arange(len(texts))  # a family goes by the place of its first text
    first_places: dict[str, int] = {}
    for state, family in zip(states, split.families, strict=True):
        families[place[state]] = first_places.setdefault(family, place[state])
    progress(f"Encoding {len(rows):,} rows")
    vectors = texts.vectors
    fits, reports = {}, {}
    for name, question in questions.items():
        progress(f"Learning {name!r}")
        outcome = {label: index for index, label in enumerate(_labels(question))}
        given = [
            (place[state], outcome[row.expected[name]])
            for state, row in zip(states, rows, strict=True)
            if row.expected and name in row.expected
        ]
        examples = list(dict.fromkeys(given))
        named = [(place[text], index) for index, text in enumerate(wordings[name])]
        places, outcomes = np.array([*dict.fromkeys(examples + named)], np.int64).reshape(-1, 2).T
        fits[name] = Fitting(question, texts, places, outcomes, families[places], len(examples)).fit(
            question_fingerprint(question), fast=fast
        )
        reports[name] = _report(fits[name], _labels(question), examples, len(rows) - len(given))
    recipes = {name: fit.recipe for name, fit in fits.items()}
    weights = {name: fit.weights for name, fit in fits.items() if fit.weights is not None}
    seen = seen_arrays(split.sketches, split.boilerplate)
    window_words = max(SHORTEST_WINDOW, int(np.quantile([len(state.split()) for state in states], 0.95)))
    return save(folder, recipes, weights, vectors, seen, window_words), reports


def _labels(question: Question) -> list[Label]:
    if isinstance(question, Noul):
        return [False, True]
    return list(question.criteria) if isinstance(question, Choice) else list(range(len(question.criteria)))


def _report(fit: Fit, labels: list[Label], examples: list[tuple[int, int]], unlabelled: int) -> QuestionReport:
    counts = Counter(labels[outcome] for _, outcome in examples)
    return QuestionReport(
        method=fit.recipe.method,
        examples=len(examples),
        unlabelled=unlabelled,
        accuracy=fit.accuracy,
        zero_shot_accuracy=fit.zero_shot_accuracy,
        zero_shot_rows=fit.zero_shot_rows,
        rare_labels=[label for label in labels if 0 < counts[label] < RARE],
        unseen_labels=[label for label in labels if not counts[label]],
    )
