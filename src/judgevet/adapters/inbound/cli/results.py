"""Where the results of many rows go: the options for exports, and the summary on the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from judgevet.adapters.inbound.cli.display import Pen, table
from judgevet.adapters.inbound.cli.exits import emit
from judgevet.adapters.inbound.cli.options import Option
from judgevet.adapters.inbound.cli.wording import in_cli_terms
from judgevet.batch import Export, RowResult, Summary
from judgevet.documents import printable
from judgevet.errors import UsageError
from judgevet.files import STDIN
from judgevet.records.summary import EXAMPLES, UNSCORED, Scores, Share

_PANEL = "Exports"


@dataclass(frozen=True)
class ExportOptions:
    export: Annotated[list[str] | None, Option("Results as .csv, .json, .jsonl or .xml (JUnit).", "FILE", _PANEL)] = (
        None
    )
    only: Annotated[list[str] | None, Option("Export only pass, review, fail or error rows.", "OUTCOME", _PANEL)] = None
    sample: Annotated[int | None, Option("Export N rows drawn at random.", "N", _PANEL, least=1)] = None
    skip: Annotated[int, Option("Draw the rows after the N of earlier samples.", "N", _PANEL, least=0)] = 0
    seed: Annotated[int, Option("The seed of that draw.", "N", _PANEL)] = 0
    github: Annotated[bool, Option("Print GitHub annotations.", group=_PANEL)] = False

    def exports(self, as_json: bool, *more: str) -> list[Export]:
        paths = [*more, *(self.export or ())]
        if (self.only or self.sample) and not paths:
            raise UsageError("--only and --sample choose the rows of an export; add --export FILE")
        if self.github and as_json:
            raise UsageError("--github and --json both use stdout; for JSON, add --export results.json")
        files = [Export(path, self.only or (), self.sample, self.seed, skip=self.skip) for path in paths]
        return [*files, Export(STDIN, format="github")] if self.github else files


def show_summary(summary: Summary, notes: Sequence[str] = ()) -> None:
    sections = [_examples(summary), _changes(summary), _outcomes(summary, Pen()), _scores(summary), iter(notes)]
    emit("\n\n".join(filter(None, map("\n".join, sections))))


def written_lines(exports: Sequence[Export]) -> list[str]:
    return [f"The results are in {export.path}." for export in exports if export.path != STDIN]


def percent(share: Share) -> str:
    if share.value is None:
        return "-"
    low, high = share.interval
    return f"{share.count:,}/{share.total:,} = {share.value:.1%} ({low:.1%} to {high:.1%})"


def _examples(summary: Summary) -> Iterator[str]:
    pen = Pen()
    ids = [printable(str(result.id)) for result in summary.examples]
    for result, name in zip(summary.examples, ids, strict=True):
        outcome = pen.paint(f"{result.outcome:<6}", result.outcome)
        yield f"{outcome}  {name:<{max(map(len, ids))}}  {printable(in_cli_terms(_gist(result)))}"
    if (more := summary.rows - summary.outcomes["pass"] - summary.outcomes["answered"] - len(ids)) > 0:
        yield f"... and {more:,} more"


def _gist(result: RowResult) -> str:
    """The error, or the first rule that decided the outcome."""
    deciding = [each for each in result.rule_results if each.cell.outcome == result.outcome]
    if not deciding:
        return result.detail
    return deciding[0].shortfall + (f" (and {len(deciding) - 1} more)" if len(deciding) > 1 else "")


def _changes(summary: Summary) -> Iterator[str]:
    if summary.changed is not None:
        yield f"Outcomes changed, from the older policy to this one: {len(summary.changed):,}"
        shown = summary.changed[: 5 * EXAMPLES]
        yield from table([(f"{change.was} -> {change.now}", printable(str(change.id))) for change in shown])
        if len(summary.changed) > len(shown):
            yield f"  ... and {len(summary.changed) - len(shown):,} more; --json lists them all"


def _outcomes(summary: Summary, pen: Pen) -> Iterator[str]:
    yield pen.paint(f"{summary.rows:,} {'row' if summary.rows == 1 else 'rows'}", "name")
    for outcome in ("answered", "error") if summary.outcomes["answered"] else ("pass", "review", "fail", "error"):
        rows = summary.outcomes[outcome]
        share = rows / summary.rows
        name, width = pen.paint(f"{outcome:<8}", outcome), len(f"{summary.rows:,}")
        yield f"  {name}  {pen.bar(share)}  {rows:>{width},}  {share:6.1%}"
    yield from summary.cannot_tell_lines()
    if summary.tiers and len(summary.tiers) > 1:
        settled = ", ".join(f"{printable(name)} {rows:,}" for name, rows in summary.tiers.items())
        yield f"Rows settled by each tier: {settled}. The cost is {summary.cost:g}."


def _scores(summary: Summary) -> Iterator[str]:
    if not summary.labelled:
        return
    yield f"Against the labels of {summary.scores.rows:,} rows, with 95% intervals"
    yield from score_lines(summary.scores)
    if len(summary.rules) > 1:
        rules = [(printable(name), *map(percent, (s.error, s.miss, s.review))) for name, s in summary.rules.items()]
        yield from ["", *table([("rule", "wrong passes", "wrong fails", "reviews"), *rules])]
    if summary.unscored:
        yield left_out_line(summary.unscored)


def left_out_line(reasons: Mapping[str, int]) -> str:
    return "Not scored: " + ", ".join(f"{rows:,} {UNSCORED[why]}" for why, rows in reasons.items())


def score_lines(scores: Scores) -> list[str]:
    return table(
        [
            ("passed", percent(scores.passed), "of the rows"),
            ("wrong passes", percent(scores.error), "of the passes"),
            ("wrong fails", percent(scores.miss), "of the rows that deserve to pass"),
            ("reviews", percent(scores.review), "of the rows"),
            ("bad rows passed", percent(scores.leak), "of the bad rows"),
        ]
    )
