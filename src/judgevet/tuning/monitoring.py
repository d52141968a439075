"""`monitor`: whether a certificate still holds, from what a gate has answered since."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from judgevet.errors import InputError, PolicyDefinitionError, located
from judgevet.files import PathLike, read_lines
from judgevet.gates.cascade import Cascade, Tier
from judgevet.gates.folder import read_cascade
from judgevet.judge import Gate
from judgevet.policy.certificate import Reference
from judgevet.providers.registry import ProviderSettings
from judgevet.questions import AnyQuestions
from judgevet.records.format import Record, Records, read_meta
from judgevet.records.replaying import AnyPolicy
from judgevet.records.scoring import RowResult
from judgevet.records.summary import Scores, Share
from judgevet.records.tiers import CascadeScorer
from judgevet.tuning.checking import p_value_above
from judgevet.tuning.evalues import e_value_below
from judgevet.tuning.goals import MEANINGS, percent
from judgevet.tuning.shifts import Shift, Traffic, shifts_in
from judgevet.tuning.traffic import aspects_of, cascade_aspects, is_traffic

Verdict = Literal["broken", "confirmed", "too few"]
_AUDIT_LINE = re.compile(r'\s*\{[^\n]*"requested_model"')
_TIME_EVERY = 100


class _AuditLine(Struct, gc=False):
    timestamp: str
    resolved_model: str | None = None
    answers: dict[str, Raw] | None = None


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
        return (
            "broken"
            if any(check.verdict == "broken" for check in self.checks)
            else "shifted"
            if self.shifts
            else "steady"
        )

    def __bool__(self) -> bool:
        return self.status == "steady"

    def to_json(self) -> dict[str, Any]:
        checks = {
            each.name: {"bound": each.bound, "verdict": each.verdict, **each.share.to_json()} for each in self.checks
        }
        counts = {"rows": self.rows, "others": self.others, "has_reference": self.reference is not None}
        return {"status": self.status, **counts, "shifts": msgspec.to_builtins(self.shifts), "checks": checks}

    def sentences(self) -> list[str]:
        headline = {
            "broken": "The certificate no longer holds. Label new rows, and certify again.",
            "shifted": "The traffic has shifted, so the certificate may not hold. Label a random sample of it.",
            "steady": f"No shift that matters in {self.rows:,} rows."
            if self.reference
            else "No bound is shown broken.",
        }
        lines = [
            headline[self.status],
            *(each.sentence for each in self.checks),
            *(each.sentence for each in self.shifts),
        ]
        if self.reference is None:
            lines.append("This certificate has no reference, so shifts cannot be seen. Tune again to add one.")
        if not self.checks:
            lines.append("The bound itself was not tested. Only labels on a random sample can test a bound on error.")
        if self.others:
            lines.append(f"Left out: {self.others:,} errors, training rows, picked rows or answers of another model.")
        return lines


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
    cascade = read_cascade(gate) if gate is not None else _one_tier(policy, questions, sources)
    first = cascade.tiers[0].gate.policy
    certificate = cascade.certificate or (first and first.policy.certificate)
    if not certificate:
        raise PolicyDefinitionError("there is no certificate to monitor; tune or label writes one")
    models = (
        [tier.model for tier in cascade.certificate.tiers]
        if cascade.certificate
        else [getattr(certificate, "model", "")]
    )
    scorer, traffic, times = CascadeScorer(cascade), Traffic(), {}
    by_row, by_state, states, others = Scores(), Scores(), set(), 0
    for record, time in (each for source in sources for each in _records_in(source, cascade)):
        result = _scored(record, scorer, cascade, models)
        if result is None or not is_traffic(result):
            others += record.model not in models[1:]
            continue
        if time and traffic.rows % _TIME_EVERY == 0:
            times[traffic.rows] = time
        goes_on = result.record.tier == cascade.tiers[0].name and cascade.goes_on(0, result.outcome)
        if cascade.certificate is None:
            traffic.add(aspects_of(result))
        else:
            first_outcome = result.outcome if result.record.tier == cascade.tiers[0].name else "review"
            traffic.add(cascade_aspects(first_outcome, result.outcome if time is None and not goes_on else None))
        if record.expected and not (result.unscored or goes_on):
            by_row.confusion[result.cell] += 1
            state = record.family_fingerprint or record.state_fingerprint or traffic.rows
            by_state.confusion[result.cell] += state not in states
            states.add(state)
    if not traffic.rows:
        raise InputError(f"none of the {others:,} rows has an answer from the certified model to these questions")
    bounds = {name: bound for name, bound in certificate.bounds.items() if name in MEANINGS and by_row.rows}
    risk = (1 - certificate.confidence) / max(1, len(bounds))
    checks = [_spot_check(name, bound, (by_row, by_state), risk) for name, bound in bounds.items()]
    shifts = shifts_in(traffic, certificate.reference) if certificate.reference else []
    return Monitoring(traffic.rows, others, shifts, checks, certificate.reference, traffic, times)


def _one_tier(policy: AnyPolicy | None, questions: AnyQuestions | None, sources: Sequence[PathLike]) -> Cascade:
    if policy is None:
        raise InputError("give either `gate` or `policy`")
    return Cascade([Tier("", Gate(questions or questions_beside(sources), policy), ProviderSettings(), 0)])


def questions_beside(sources: Sequence[PathLike]) -> AnyQuestions:
    for source in sources:
        if meta := read_meta(source):
            return meta.questions
    raise InputError("these files do not say what was asked; give `questions`")


def _scored(record: Record, scorer: CascadeScorer, cascade: Cascade, models: list[str]) -> RowResult | None:
    """A cascade's audit log has a line for each tier that was asked, and only the first tier's stand for rows."""
    position = next((at for at, tier in enumerate(cascade.tiers) if tier.name == record.tier), 0)
    return scorer.at(position, record) if record.model == models[position] else None


def _records_in(source: PathLike, cascade: Cascade) -> Iterator[tuple[Record, str | None]]:
    """Each with its time, if it has one."""
    with located(str(source)):
        if not _AUDIT_LINE.match(next(read_lines(source), "")):
            yield from ((record, None) for record in Records(source, cascade.questions))
            return
        decode = msgspec.json.Decoder(_AuditLine).decode
        for line in read_lines(source):
            try:
                entry = decode(line)
            except msgspec.DecodeError:  # as the line that is being written now may be
                yield Record(), None
            else:
                yield (
                    Record(model=entry.resolved_model, answers=entry.answers, questions_fingerprint=""),
                    entry.timestamp,
                )


def _spot_check(name: str, bound: float, ways: Sequence[Scores], risk: float) -> SpotCheck:
    """Both tests hold however often they are made as the labels grow. Copies of a state prove nothing more."""
    by_row, by_state = (getattr(scores, name) for scores in ways)
    if p_value_above([by_state], bound) <= risk:
        return SpotCheck(name, bound, by_row, "broken")
    is_confirmed = all(e_value_below(each.count, each.total, bound) >= 1 / risk for each in (by_row, by_state))
    return SpotCheck(name, bound, by_row, "confirmed" if is_confirmed else "too few")
