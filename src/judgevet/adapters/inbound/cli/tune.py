"""`judgevet tune`: choose thresholds from labelled records."""

import shlex
from typing import TYPE_CHECKING, Annotated, Any

import typer

from judgevet import limits
from judgevet.adapters.inbound.cli.display import table
from judgevet.adapters.inbound.cli.exits import NOT_MET, emit, emit_json
from judgevet.adapters.inbound.cli.inputs import (
    JsonFlag,
    OptionalQuestionsFile,
    TableOptions,
    check_paths,
    file_option,
)
from judgevet.adapters.inbound.cli.replay import (
    AssumeRandom,
    InputFiles,
    RecordsFile,
    ReportFile,
    input_rows,
    open_records,
)
from judgevet.adapters.inbound.cli.results import left_out_line, score_lines
from judgevet.batch import Records
from judgevet.documents import load_json, printable
from judgevet.errors import UsageError, located
from judgevet.files import STDIN, read_text
from judgevet.outputs import Edits, require_own_kind
from judgevet.policy import ValidatedPolicy, validate_policy
from judgevet.policy.clauses import describe
from judgevet.policy_file import TUNED_POLICY, save_tuned_policy
from judgevet.policy_json import policy_from_json
from judgevet.providers.registry import DEFAULT_PROVIDER

if TYPE_CHECKING:
    from judgevet.tuning import Tuning


def _share(help: str) -> Any:
    return typer.Option(metavar="SHARE", help=help, rich_help_panel="Bounds")


def _cost(help: str) -> Any:
    return typer.Option(metavar="COST", help=help, rich_help_panel="Or costs, which certify nothing")


def tune(
    *,
    records: RecordsFile,
    policy: Annotated[str, file_option("--policy", "The intent, and the loosest bounds allowed.")],
    output: Annotated[str, file_option("--output", "Where the tuned policy goes.")],
    questions_file: OptionalQuestionsFile = None,
    max_error: Annotated[float | None, _share("Wrong passes, of the passes: 0.05 is 5%.")] = None,
    max_miss: Annotated[float | None, _share("Wrong fails, of the deserving rows. Adds review predicates.")] = None,
    max_leak: Annotated[float | None, _share("Bad rows that pass, of the bad rows.")] = None,
    confidence: Annotated[float, _share("That all the bounds hold together.")] = 0.95,
    cost_wrong_pass: Annotated[float | None, _cost("Of one wrong pass.")] = None,
    cost_wrong_fail: Annotated[float | None, _cost("Of one wrong fail.")] = None,
    cost_review: Annotated[float | None, _cost("Of one review.")] = None,
    holdout: Annotated[float, typer.Option(metavar="SHARE", help="Rows set aside for the reported figures.")] = 0.25,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of that split.")] = 0,
    assume_random: AssumeRandom = False,
    report: ReportFile = None,
    inputs: InputFiles = None,
    json_output: JsonFlag = False,
    table_options: TableOptions,
) -> int:
    """Tighten a policy so that as many rows pass as a certified error bound allows.

    Exit status 3 means that the target cannot be certified; no policy is written then.
    """
    from judgevet import tuning

    costs = None
    if cost_wrong_pass is not None and cost_wrong_fail is not None:
        costs = tuning.Costs(cost_wrong_pass, cost_wrong_fail, cost_review)
    elif (cost_wrong_pass, cost_wrong_fail, cost_review) != (None, None, None):
        raise UsageError("give both --cost-wrong-pass and --cost-wrong-fail")
    if records == STDIN:
        raise UsageError("tune reads the records twice, so it needs a file, not stdin")
    check_paths([records, policy, questions_file, *(inputs or ())], [output, report])
    Edits(output, TUNED_POLICY).require_all_kept()
    if report:
        require_own_kind(report, tuning.REPORT)
    saved = open_records(records, questions_file)
    loosest = _read_intent(policy, saved)
    result = tuning.tune(
        saved,
        loosest,
        max_error=max_error,
        max_miss=max_miss,
        max_leak=max_leak,
        confidence=confidence,
        costs=costs,
        holdout=holdout,
        seed=seed,
        assume_random=assume_random,
    )
    if report:
        rows = input_rows(inputs, table_options, saved)
        tuning.write_report(report, saved, result.policy or loosest, rows=rows, tuning=result)
    if result.policy is not None:
        save_tuned_policy(output, result.policy)
    command = _gate_command(result, saved, questions_file, output) if result else None
    if json_output:
        emit_json(result.to_json() | {"gate_command": command}, indent=0)
    else:
        emit("\n".join(_lines(result, loosest, output, report, command)))
    return 0 if result else NOT_MET


def _read_intent(path: str, records: Records) -> ValidatedPolicy:
    """Any certificate is dropped unread: tuning again is the cure for a stale one."""
    with located("--policy"):
        document = load_json(read_text(path, limits.DEFINITION_BYTES))
        if isinstance(document, dict):
            document.pop("certificate", None)
        return validate_policy(policy_from_json(document), records.questions)


def _gate_command(result: "Tuning", records: Records, questions_file: str | None, output: str) -> str:
    known = records.meta.gate_options if records.meta else []
    provider = records.meta.provider if records.meta else None
    wanted = {"--questions-file": questions_file or "QUESTIONS.json", "--model": result.model}
    if provider not in (None, DEFAULT_PROVIDER):
        wanted["--provider"] = str(provider)
    rest = (word for option in wanted.items() if option[0] not in known for word in option)
    return printable(shlex.join(["judgevet", "--state-file", "STATE.txt", "--policy", output, *known, *rest]))


def _lines(
    result: "Tuning", loosest: ValidatedPolicy, output: str, report: str | None, command: str | None
) -> list[str]:
    lines = result.sentences()
    if result.policy is not None and result.policy.rules == loosest.rules:
        lines.append("The rules needed no change.")
    if result.policy is not None:
        rules = [
            (printable(rule.name), printable(describe(rule)), printable(describe(rule.review)))
            for rule in result.policy.rules
        ]
        lines += ["", *table([("rule", "passes when", "goes to review when"), *rules]), ""]
        if result.holdout.rows:
            lines += [
                f"On the {result.holdout.rows:,} rows set aside, with 95% intervals",
                *score_lines(result.holdout),
            ]
        else:
            lines += [f"On the {result.fitted.rows:,} rows that it was tuned on", *score_lines(result.fitted)]
    if result.left_out:
        lines.append(left_out_line(result.left_out))
    lines += ["", f"The policy is in {output}." if command else "No policy was written."]
    lines[-1] += f" The report is in {report}." if report else ""
    return [*lines, "Gate with:", f"  {command}"] if command else lines
