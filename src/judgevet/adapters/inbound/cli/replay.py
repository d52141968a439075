"""`judgevet replay`: apply a policy to saved answers."""

from collections.abc import Iterator
from typing import Annotated

from judgevet.adapters.inbound.cli.exits import NOT_MET, STATUS, emit_json
from judgevet.adapters.inbound.cli.inputs import (
    GateFolder,
    JsonFlag,
    OptionalPolicyFile,
    OptionalQuestionsFile,
    TableOptions,
    check_paths,
    read_policy,
    read_questions,
)
from judgevet.adapters.inbound.cli.options import Argument, Option
from judgevet.adapters.inbound.cli.results import ExportOptions, show_summary, written_lines
from judgevet.batch import Export, Records, Row, checked_rows
from judgevet.batch import replay as replay_records
from judgevet.errors import UsageError
from judgevet.files import STDIN
from judgevet.gates.cascade import Cascade
from judgevet.gates.folder import read_cascade
from judgevet.outputs import require_own_kind
from judgevet.records.format import Meta
from judgevet.records.replaying import joined
from judgevet.records.tiers import cascade_results, summarised

RecordsFiles = Annotated[
    list[str], Argument("A records file, or one saved --json output. Or one for each tier.", "RECORDS")
]
ReportFile = Annotated[str | None, Option("Write a report as one offline HTML page.", "FILE")]
AssumeRandom = Annotated[bool, Option("Declare the labelled rows a random sample.")]
InputFiles = Annotated[
    list[str] | None, Option("What batch read, to show each row's text in exports and reports.", "FILE", flag="--input")
]


def replay(
    *,
    records: RecordsFiles,
    policy: OptionalPolicyFile = None,
    gate: GateFolder = None,
    questions_file: OptionalQuestionsFile = None,
    against: Annotated[str | None, Option("An older policy: list the rows that change.", "FILE")] = None,
    output: Annotated[str | None, Option("Results as .csv, .json, .jsonl or .xml (JUnit).", "FILE")] = None,
    report: ReportFile = None,
    inputs: InputFiles = None,
    check_certificate: Annotated[bool, Option("Exit 3 only if these labels reject the policy's bounds.")] = False,
    assume_random: AssumeRandom = False,
    json_output: JsonFlag = False,
    table_options: TableOptions,
    results: ExportOptions,
) -> int:
    """Apply a policy to saved answers, with no service call. With labels, count its mistakes.

    The exit status is the first of 1 (error), 3 (fail), 4 (review) and 0 that any row has.
    """
    check_paths([*records, policy, questions_file, against, *(inputs or ())], [output, report, *(results.export or ())])
    exports = results.exports(json_output, *([] if output is None else [output]))
    if (report or check_certificate) and STDIN in (*records, *(inputs or ())):
        raise UsageError("--report and --check-certificate read the records twice, so they need files, not stdin")
    if (gate is None) == (policy is None) or (gate and questions_file) or (policy and len(records) > 1):
        raise UsageError("give one records file and --policy, or --gate and the records of its tiers")
    cascade = None if gate is None else read_cascade(gate)
    by_tier = [Records(path, cascade.questions) if cascade else open_records(path, questions_file) for path in records]
    saved = by_tier[0]
    if cascade and len(cascade.tiers) + len(records) > 2:
        if against or report or check_certificate:
            raise UsageError("--against, --report and --check-certificate are for one tier; for a cascade, use monitor")
        return _replay_tiers(cascade, by_tier, input_rows(inputs, table_options, saved), exports, json_output)
    validated = cascade.tiers[0].gate.policy if cascade else read_policy(policy or "", saved.questions)
    assert validated is not None
    old = None if against is None else read_policy(against, saved.questions, "--against")
    if report or check_certificate:
        from judgevet import tuning
    if report:
        require_own_kind(report, tuning.REPORT)

    check = tuning.check_certificate(saved, validated, assume_random=assume_random) if check_certificate else None
    summary = replay_records(
        saved, validated, against=old, exports=exports, rows=input_rows(inputs, table_options, saved)
    )
    if report:
        tuning.write_report(report, saved, validated, rows=input_rows(inputs, table_options, saved), check=check)
    if json_output:
        emit_json(summary.to_json() | ({"certificate": check.to_json()} if check is not None else {}), indent=0)
    else:
        notes = written_lines(exports) + ([f"The report is in {report}."] if report else [])
        show_summary(summary, notes if check is None else [*check.sentences(), *notes])
    if check is None or summary.outcome == "error":
        return STATUS[summary.outcome]
    return NOT_MET if check.rejected else 0


def _replay_tiers(
    cascade: Cascade, by_tier: list[Records], rows: Iterator[Row] | None, exports: list[Export], as_json: bool
) -> int:
    results = cascade_results(cascade, by_tier)
    if rows is not None:
        results = joined(results, checked_rows(rows, cascade.questions))
    summary = summarised(cascade, results, exports, by_tier[0].meta or Meta(questions=dict(cascade.questions)))
    if as_json:
        emit_json(summary.to_json(), indent=0)
    else:
        show_summary(summary, written_lines(exports))
    return STATUS[summary.outcome]


def open_records(path: str, questions_file: str | None) -> Records:
    return Records(path, None if questions_file is None else read_questions(questions_file))


def input_rows(inputs: list[str] | None, options: TableOptions, records: Records) -> Iterator[Row] | None:
    return options.rows(inputs, records.questions, [str(records.path)]) if inputs else None
