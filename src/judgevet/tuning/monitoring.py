"""`monitor`: whether a certificate still holds, from what a gate has answered since."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from judgevet.errors import InputError, PolicyDefinitionError
from judgevet.files import PathLike
from judgevet.gates.cascade import Cascade
from judgevet.gates.certificate import CascadeCertificate
from judgevet.gates.folder import read_cascade
from judgevet.judge import Gate
from judgevet.policy.certificate import Reference
from judgevet.questions import AnyQuestions
from judgevet.records.format import read_meta
from judgevet.records.replaying import AnyPolicy
from judgevet.records.summary import Scores, Share
from judgevet.tuning.checking import p_value_above
from judgevet.tuning.evalues import e_value_below
from judgevet.tuning.goals import MEANINGS, percent
from judgevet.tuning.live_rows import LiveRows
from judgevet.tuning.shifts import SHORTEST_WINDOW, Shift, shifts_in
from judgevet.tuning.traffic import Traffic

Verdict = Literal["broken", "confirmed", "too few"]


class SpotCheck(Struct, frozen=True):
    """One of the certificate's bounds, against the labelled rows."""

    name: str
    bound: float
    share: Share
    verdict: Verdict

    @property
    def sentence(self) -> str:
        verdicts = {
            "broken": "That breaks",
            "confirmed": "That confirms",
            "too few": "That is too few to confirm or break",
        }
        counts = f"{self.share.count:,} of {self.share.total:,} {MEANINGS[self.name].removeprefix('of the ')}"
        return f"By the labels, {counts}. {verdicts[self.verdict]} the bound of {percent(self.bound)}."


class Monitoring(Struct):
    """`rows` have a verdict from the certified model. `others` are errors, or answers of another model or gate.

    `times` has the time of every hundredth row, where the input gives it.
    """

    rows: int
    others: int
    shifts: list[Shift]
    checks: list[SpotCheck]
    reference: Reference | None
    traffic: Traffic
    times: dict[int, str]

    @property
    def status(self) -> Literal["broken", "shifted", "steady"]:
        if any(check.verdict == "broken" for check in self.checks):
            return "broken"
        return "shifted" if self.shifts else "steady"

    def __bool__(self) -> bool:
        return self.status == "steady"

    def to_json(self) -> dict[str, Any]:
        checks = {
            each.name: {"bound": each.bound, "verdict": each.verdict, **each.share.to_json()} for each in self.checks
        }
        counts = {"rows": self.rows, "others": self.others, "has_reference": self.reference is not None}
        return {"status": self.status, **counts, "shifts": msgspec.to_builtins(self.shifts), "checks": checks}

    def sentences(self) -> list[str]:
        lines = [self._headline(), *(each.sentence for each in self.checks), *(each.sentence for each in self.shifts)]
        if self.reference is None:
            lines.append("This certificate has no reference, so shifts cannot be seen. Tune again to add one.")
        if not self.checks:
            lines.append("The bound itself was not tested. Only labels on a random sample can test a bound on error.")
        if self.others:
            why = "an answer of another model, a training row, a row picked by its outcome, or an error"
            lines.append(f"Lines left out: {self.others:,}. Each is {why}.")
        return lines

    def _headline(self) -> str:
        retrain = "run judgevet label on new rows, such as those that the gate kept"
        if self.status == "broken":
            return f"The certificate no longer holds. For a new model, {retrain}."
        if self.shifts and self.checks and all(check.verdict == "confirmed" for check in self.checks):
            return "The traffic has shifted, but the bound holds for these labelled rows."
        if self.shifts:
            return (
                "The traffic has shifted, so the certificate may not hold. To find out, monitor the records of a "
                f"labelled random sample. For a new model, {retrain}."
            )
        if self.reference and self.rows < SHORTEST_WINDOW:
            return f"A shift cannot be seen in under {SHORTEST_WINDOW} rows, and there are {self.rows:,}."
        return f"No shift that matters in {self.rows:,} rows." if self.reference else "No bound is shown broken."


def monitor(
    *sources: PathLike,
    gate: PathLike | None = None,
    policy: AnyPolicy | None = None,
    questions: AnyQuestions | None = None,
) -> Monitoring:
    """Set `sources`, which are records files or audit logs with the oldest first, against a certificate.

    That is the one of the `gate` folder, or of `policy`, whose `questions` are needed unless the records have theirs.
    Labelled rows are taken for a random sample.
    """
    if gate is not None:
        cascade = read_cascade(gate)
    elif policy is not None:
        cascade = Cascade.of(Gate(questions or questions_beside(sources), policy))
    else:
        raise InputError("give either `gate` or `policy`")
    first = cascade.tiers[0].gate.policy
    certificate = cascade.certificate or (first.policy.certificate if first else None)
    if certificate is None:
        raise PolicyDefinitionError("there is no certificate to monitor; tune or label writes one")
    answerers = certificate.tiers if isinstance(certificate, CascadeCertificate) else [certificate]
    live = LiveRows(cascade, [each.model for each in answerers])
    for source in sources:
        live.read(source)
    if not live.traffic.rows:
        raise InputError(f"there is nothing to compare: {live.others:,} lines, and no answer from the certified model")
    bounds = {name: bound for name, bound in certificate.bounds.items() if name in MEANINGS and live.by_row.rows}
    if not (bounds or certificate.reference):
        raise InputError("nothing can be checked: give labelled rows, or tune again for a certificate that sees shifts")
    risk = (1 - certificate.confidence) / max(1, len(bounds))
    checks = [_spot_check(name, bound, (live.by_row, live.by_state), risk) for name, bound in bounds.items()]
    shifts = shifts_in(live.traffic, certificate.reference) if certificate.reference else []
    return Monitoring(live.traffic.rows, live.others, shifts, checks, certificate.reference, live.traffic, live.times)


def questions_beside(sources: Sequence[PathLike]) -> AnyQuestions:
    for source in sources:
        if meta := read_meta(source):
            return meta.questions
    raise InputError("these files do not say what was asked; give `questions`")


def _spot_check(name: str, bound: float, ways: Sequence[Scores], risk: float) -> SpotCheck:
    """Both tests hold however often they are made as the labels grow. Copies of a state prove nothing more."""
    by_row, by_state = (getattr(scores, name) for scores in ways)
    if p_value_above([by_state], bound) <= risk:
        return SpotCheck(name, bound, by_row, "broken")
    is_confirmed = all(e_value_below(each.count, each.total, bound) >= 1 / risk for each in (by_row, by_state))
    return SpotCheck(name, bound, by_row, "confirmed" if is_confirmed else "too few")
