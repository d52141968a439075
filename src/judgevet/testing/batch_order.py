"""Whether a batch's replies are in its states' order, judged by what each state gets when it is asked alone.

A provider may answer at random, or the same to everything, and neither is a fault. So a reply counts as misplaced only
if its state keeps getting one answer alone, and in a batch often gets the answer of another state.
"""

import math
from collections.abc import Callable, Sequence
from random import Random

from judgevet.answers import ChoiceAnswer, NoulAnswer, SystemOneResponse
from judgevet.questions import Questions

_ROUNDS = 16  # a provider that answers by chance then fails less than once in a thousand runs
_MUCH_NEARER = 0.2

Point = list[float]


def misplaced_replies(
    states: Sequence[str],
    questions: Questions,
    ask_alone: Callable[[str], SystemOneResponse],
    ask_together: Callable[[Sequence[str]], Sequence[SystemOneResponse]],
) -> list[int]:
    """The positions that get another state's reply. Where the first batch looks right, no other is sent."""
    chance = Random(0)
    alone: list[list[Point]] = [[] for _ in states]
    gaps: list[list[float]] = [[] for _ in states]  # how far each suspect reply was from its state's own
    for _ in range(_ROUNDS):
        # In a new order each time, or answers that take turns would seem to belong to the states.
        for at in chance.sample(range(len(states)), len(states)):
            alone[at].append(_as_point(ask_alone(states[at]), questions))
        for at, reply in enumerate(ask_together(states)):
            point = _as_point(reply, questions)
            distances = [math.dist(point, points[-1]) for points in alone]
            if min(distances) < _MUCH_NEARER * distances[at]:
                gaps[at].append(distances[at])
        if not any(gaps):
            return []
    often_suspect = [at for at in range(len(states)) if len(gaps[at]) >= _ROUNDS / 2]
    return [at for at in often_suspect if _spread(alone[at]) < _MUCH_NEARER * max(gaps[at])]


def _spread(points: list[Point]) -> float:
    return max(math.dist(points[0], point) for point in points)


def _as_point(response: SystemOneResponse, questions: Questions) -> Point:
    point = []
    for name, question in questions.items():
        answer = response.answers[name]
        if isinstance(answer, NoulAnswer):
            point.append(answer.noul)
        elif isinstance(answer, ChoiceAnswer):
            shares = answer.probabilities or {answer.choice: 1.0}
            point += [shares.get(str(label), 0.0) for label in question.criteria or ()]
        else:
            point.append(answer.score)
    return point
