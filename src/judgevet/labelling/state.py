"""What the work aims at, and where it stands."""

import math
from typing import Any, Literal

from msgspec import Struct

Stage = Literal["teach", "check", "done"]


class Goal(Struct, frozen=True):
    """`policy` is the intent, as JSON. With no `pass_share`, the planner sets one that is within reach."""

    policy: dict[str, Any]
    max_error: float
    pass_share: float | None = None
    encoder: str | None = None
    confidence: float = 0.95


class Round(Struct, frozen=True):
    """The check of one frozen model, after so many `attempts` that ended with no certificate.

    `subject` is a fingerprint of the questions and the policy, `aim` the share that should pass, and `error` the one
    that teaching led us to expect there. Once a report has shown its mistakes, its labels are `locked`.
    Answers whose number is over `since` were given during it, and so many `changed_rows` have come or gone.
    """

    subject: str
    attempts: int
    aim: float
    error: float
    locked: bool = False
    since: int = 0
    changed_rows: int = 0
    is_outdated: bool = False


class Progress(Struct, frozen=True, kw_only=True):
    """`pass_share` is an estimate while teaching, and afterwards what is certified so far. `aim` is the share wanted.

    `labels_needed` is an estimate too. `gate` names the gate folder, once this work has written one. `is_stuck` says
    that more rows or a looser bound are needed, and `notes` say what the person should know.
    """

    stage: Stage = "teach"
    labelled: int = 0
    skipped: int = 0
    pass_share: float | None = None
    aim: float | None = None
    labels_needed: int | None = None
    gate: str | None = None
    is_stuck: bool = False
    notes: list[str] = []


def risk_share(attempts: int) -> float:
    """Each attempt is one more chance of a false certificate, so together they share the risk."""
    return 0.8 if attempts == 0 else 0.2 / 2**attempts


def labels_to_check(error: float, share: float, bound: float, risk: float) -> float:
    """About how many random labels certify a cut that passes `share` of the rows with this true `error`."""
    if error >= bound or share <= 0:
        return math.inf
    error = max(error, bound / 1000)
    evidence = error * math.log(error / bound) + (1 - error) * math.log((1 - error) / (1 - bound))
    return 1.25 * -math.log(risk) / evidence / share  # the test spreads its stake, which costs about a quarter more
