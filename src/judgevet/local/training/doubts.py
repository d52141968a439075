"""What the left-out scores say about the labels themselves."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from judgevet.datasets.labels import Label
from judgevet.datasets.rows import Row
from judgevet.local.training.fitting import Fit
from judgevet.local.training.lessons import Lesson
from judgevet.local.training.reports import RARE, Confusion, DoubtfulRow, LabelReport, QuestionReport

_LISTED = 10
# A label is likely wrong where another is more probable by this much.
LIKELY_WRONG = 0.5


class Doubt(NamedTuple):
    """What a model that did not see a row says about it. `of_label` is the probability of its own label."""

    label: Label
    answer: Label
    probability: float
    of_label: float

    @property
    def is_likely_wrong(self) -> bool:
        return self.probability - self.of_label >= LIKELY_WRONG


def doubts_about(
    name: str, lesson: Lesson, fit: Fit, rows: Sequence[Row], places: Sequence[int]
) -> dict[object, Doubt]:
    """By id. A method that was measured on a sample has scores for those rows only."""
    labels, by_example = lesson.labels, {}
    for place, outcome, shares in zip(
        lesson.rows, lesson.outcomes, () if fit.shares is None else fit.shares, strict=False
    ):
        by_example[place, labels[outcome]] = Doubt(
            labels[outcome], labels[shares.argmax()], float(shares.max()), float(shares[outcome])
        )
    found = (
        (row.id, by_example.get((place, (row.expected or {}).get(name))))
        for row, place in zip(rows, places, strict=True)
    )
    return {row_id: doubt for row_id, doubt in found if doubt is not None}


def question_report(lesson: Lesson, fit: Fit, doubts: Mapping[object, Doubt], unlabelled: int) -> QuestionReport:
    labels = lesson.labels
    counts = Counter(labels[outcome] for outcome in lesson.outcomes[: lesson.labelled])
    answers = [] if fit.shares is None else fit.shares.argmax(axis=1)
    pairs = Counter((labels[given], labels[said]) for given, said in zip(lesson.outcomes, answers, strict=False))
    scored = Counter(given for given, _ in pairs.elements())
    ranked = sorted(doubts.items(), key=lambda entry: entry[1].of_label)
    likely_wrong = [(row_id, doubt) for row_id, doubt in ranked if doubt.is_likely_wrong]
    confusions = (Confusion(*pair, count) for pair, count in pairs.most_common() if pair[0] != pair[1])
    return QuestionReport(
        method=fit.recipe.method,
        examples=lesson.labelled,
        unlabelled=unlabelled,
        accuracy=sum(pairs[label, label] for label in labels) / pairs.total() if pairs else None,
        zero_shot_accuracy=fit.zero_shot_accuracy,
        zero_shot_rows=fit.zero_shot_rows,
        rare_labels=[label for label in labels if 0 < counts[label] < RARE],
        unseen_labels=[label for label in labels if not counts[label]],
        by_label=[
            LabelReport(label, counts[label], pairs[label, label] / scored[label]) for label in labels if scored[label]
        ],
        confused=list(confusions)[:_LISTED],
        likely_wrong=len(likely_wrong),
        most_doubtful=[DoubtfulRow(row_id, *doubt[:3]) for row_id, doubt in likely_wrong[:_LISTED]],
    )
