"""A judgment for people to read: answers on stdout, the policy's verdict on stderr."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from judgevet.adapters.inbound.cli.exits import emit
from judgevet.answers import Answer, ChoiceAnswer, NoulAnswer
from judgevet.documents import printable
from judgevet.judge import Judgment
from judgevet.policy import ValidatedPolicy
from judgevet.policy.clauses import Clause
from judgevet.reasons import explained
from judgevet.state import state_text

_BAR_WIDTH = 24
_LABELS_SHOWN = 6
_ANSI_CODES = {"name": 1, "aside": 2, "fail": 31, "pass": 32, "review": 33, "error": 35, "bar": 36}


class Pen:
    """Colour and block characters on a terminal; plain ASCII when piped or under NO_COLOR."""

    def __init__(self, *, err: bool = False) -> None:
        stream = sys.stderr if err else sys.stdout
        wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self.fancy = wanted and stream is not None and stream.isatty()
        self._blocks = self.fancy and stream.encoding.lower().startswith("utf")

    def paint(self, text: str, role: str) -> str:
        return f"\x1b[{_ANSI_CODES[role]}m{text}\x1b[0m" if self.fancy and role in _ANSI_CODES else text

    def bar(self, share: float) -> str:
        full = round(share * _BAR_WIDTH)
        filled, empty = "█░" if self._blocks else "#."
        return self.paint(filled * full, "bar") + self.paint(empty * (_BAR_WIDTH - full), "aside")


@contextmanager
def status_line(*, wanted: bool = True) -> Iterator[Callable[[str], None]]:
    """Shows the latest step of long work with the time so far, on a terminal only."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda step: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("Reading")
        yield lambda step: progress.update(task, description=printable(step), refresh=True)


def table(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]


def show_judgment(judgment: Judgment, policy: ValidatedPolicy | None) -> None:
    pen, response = Pen(), judgment.response
    shares = {name: _shares(answer) for name, answer in response.answers.items()}
    width = max((len(label) for listed in shares.values() for label, _ in listed), default=0)
    lines = []
    for name, answer in response.answers.items():
        lines.append(f"{pen.paint(printable(name), 'name')}  {_headline(answer)}")
        lines += [f"  {label:<{width}}  {pen.bar(share)}  {share:.2f}" for label, share in shares[name]]
    tokens = response.usage.input_tokens
    facts = [f"model {printable(response.model)}", "" if tokens is None else f"{tokens:,} input tokens"]
    if judgment.tier is not None:
        facts.append(f"decided by the tier {printable(judgment.tier)} at a cost of {judgment.cost:g}")
    lines.append(pen.paint(", ".join(filter(None, [*facts, "from the cache" if response.cached else ""])), "aside"))
    emit("\n".join(lines))
    if policy is not None:
        emit("\n".join(_verdict(judgment, policy, Pen(err=True))), err=True)


def _headline(answer: Answer) -> str:
    if answer.cannot_tell:
        return explained(answer.cannot_tell)
    if isinstance(answer, NoulAnswer):
        return "yes" if answer.noul > 0.5 else "no" if answer.noul < 0.5 else "undecided"
    value = printable(answer.choice) if isinstance(answer, ChoiceAnswer) else f"score {answer.score:.2f}"
    return value if answer.confidence is None else f"{value} (confidence {answer.confidence:.2f})"


def _shares(answer: Answer) -> list[tuple[str, float]]:
    if answer.cannot_tell:
        return []
    if isinstance(answer, NoulAnswer):
        return [("yes", answer.noul)]
    if isinstance(answer, ChoiceAnswer):
        shares = sorted((answer.probabilities or {}).items(), key=lambda entry: -entry[1])
        if len(rest := shares[_LABELS_SHOWN - 1 :]) > 1:
            shares[_LABELS_SHOWN - 1 :] = [(f"({len(rest)} others)", min(1.0, sum(share for _, share in rest)))]
    else:
        legend = {
            level: str(text) if text is None else state_text(text) for level, text in (answer.legend or {}).items()
        }
        levels = sorted((answer.probabilities or {}).items())
        shares = [(f"{level} {legend.get(level, '')}", share) for level, share in levels]
    return [(printable(label if len(label) <= 44 else label[:41] + "..."), share) for label, share in shares]


def _verdict(judgment: Judgment, policy: ValidatedPolicy, pen: Pen) -> Iterator[str]:
    report = judgment.report
    assert report is not None
    met = sum(rule.passed for rule in report.rules)
    yield f"\nPolicy: {pen.paint(report.result.upper(), report.result)} ({met} of {len(report.rules)} rules met)"
    width = max(len(printable(rule.question)) for rule in report.rules)
    for checked, rule in zip(policy.validated_rules, report.rules, strict=True):
        answer = judgment.response.answers[checked.name]
        comparisons = [_comparison(clause, answer, pen) for clause in checked.clauses]
        if answer.cannot_tell:
            comparisons = [explained(answer.cannot_tell)]
        elif not rule.passed:
            comparisons += [
                f"for review: {_comparison(clause, answer, pen)}" for clause in checked.review_clauses or ()
            ]
        yield f"  {pen.paint(f'{rule.outcome:<6}', rule.outcome)}  {printable(checked.name):<{width}}  {comparisons[0]}"
        yield from (" " * (width + 12) + comparison for comparison in comparisons[1:])
    if certificate := policy.policy.certificate:
        error, confidence = certificate.bounds.get("error", 1.0), certificate.confidence
        yield f"Certified: at most {error * 100:g}% of passes are wrong, at {confidence * 100:g}% confidence."
        rows, deserving, bad, passed = (
            certificate.counts.get(n, 0) for n in ("rows", "deserving", "bad", "wrong_pass")
        )
        if deserving < rows and passed > bad / 2 and "leak" not in certificate.bounds:
            yield f"That says little of bad content, which was rare: in tuning, {passed:,} of {bad:,} bad rows passed."


def _comparison(clause: Clause, answer: Answer, pen: Pen) -> str:
    value = clause.read(answer)
    holds = clause.holds(value)
    shown, note = clause.shown(value), "" if holds else "not met"
    if clause.threshold is not None:
        side = "margin" if holds else "short by" if value < clause.threshold else "over by"
        note = f"{side} {abs(shown - clause.threshold):.3g}"
    text = printable(f"{clause.measure} {shown} {clause.requirement}".replace("not in []", "(any label)"))
    return f"{text}  {pen.paint(f'({note})', 'aside' if holds else 'fail')}" if note else text
