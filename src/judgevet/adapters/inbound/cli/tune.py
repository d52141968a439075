"""`judgevet tune`: choose thresholds from labelled records."""

import shlex
from typing import TYPE_CHECKING, Annotated

from judgevet.adapters.inbound.cli.display import table
from judgevet.adapters.inbound.cli.exits import NOT_MET, emit, emit_json
from judgevet.adapters.inbound.cli.inputs import (
    JsonFlag,
    OptionalQuestionsFile,
    TableOptions,
    check_paths,
    read_intent,
    read_questions,
)
from judgevet.adapters.inbound.cli.options import Option
from judgevet.adapters.inbound.cli.replay import (
    AssumeRandom,
    InputFiles,
    RecordsFiles,
    ReportFile,
    input_rows,
    open_records,
)
from judgevet.adapters.inbound.cli.results import left_out_line, score_lines
from judgevet.adapters.inbound.cli.wording import in_cli_terms
from judgevet.batch import Records
from judgevet.documents import printable
from judgevet.errors import UsageError, located
from judgevet.files import STDIN
from judgevet.outputs import Edits, require_own_kind
from judgevet.policy import ValidatedPolicy, validate_policy
from judgevet.policy.clauses import describe
from judgevet.policy_file import TUNED_POLICY, save_tuned_policy
from judgevet.providers.registry import DEFAULT_PROVIDER
from judgevet.records.format import Meta

if TYPE_CHECKING:
    from judgevet.tuning import CascadeTuning, Tuning


_BOUNDS, _COSTS = "Bounds", "Or costs, which certify nothing"


def tune(
    *,
    records: RecordsFiles,
    policy: Annotated[str, Option("The intent, and the loosest thresholds allowed.", "FILE")],
    output: Annotated[str, Option("Where the tuned policy goes or, for several tiers, the gate folder.", "FILE")],
    questions_file: OptionalQuestionsFile = None,
    max_error: Annotated[float | None, Option("Wrong passes, of the passes: 0.05 is 5%.", "SHARE", _BOUNDS)] = None,
    max_miss: Annotated[
        float | None, Option("Wrong fails, of the deserving rows. Adds review predicates.", "SHARE", _BOUNDS)
    ] = None,
    max_leak: Annotated[float | None, Option("Bad rows that pass, of the bad rows.", "SHARE", _BOUNDS)] = None,
    max_disagreement: Annotated[
        float | None, Option("With no labels: rows that end otherwise than with the last tier.", "SHARE", _BOUNDS)
    ] = None,
    confidence: Annotated[float, Option("That all the bounds hold together.", "SHARE", _BOUNDS)] = 0.95,
    cost_wrong_pass: Annotated[float | None, Option("Of one wrong pass.", "COST", _COSTS)] = None,
    cost_wrong_fail: Annotated[float | None, Option("Of one wrong fail.", "COST", _COSTS)] = None,
    cost_review: Annotated[float | None, Option("Of one review.", "COST", _COSTS)] = None,
    holdout: Annotated[float, Option("Rows set aside for the reported figures.", "SHARE")] = 0.25,
    seed: Annotated[int, Option("The seed of that split.", "N")] = 0,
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
    if STDIN in records:
        raise UsageError("tune reads the records twice, so it needs a file, not stdin")
    check_paths([*records, policy, questions_file, *(inputs or ())], [output, report])
    if len(records) > 1 or max_disagreement is not None:
        if (max_miss, max_leak, costs, report) != (None,) * 4:
            raise UsageError("a cascade takes --max-error or --max-disagreement, and no other bound, cost or report")
        tiered = tuning.tune_cascade(
            records,
            read_intent(policy),
            output=output,
            max_error=max_error,
            max_disagreement=max_disagreement,
            confidence=confidence,
            holdout=holdout,
            seed=seed,
            assume_random=assume_random,
            questions=None if questions_file is None else read_questions(questions_file),
        )
        return _show_cascade(tiered, output, json_output)
    Edits(output, TUNED_POLICY).require_all_kept()
    if report:
        require_own_kind(report, tuning.REPORT)
    saved = open_records(records[0], questions_file)
    intent = read_intent(policy)
    with located("--policy"):
        loosest = validate_policy(intent, saved.questions)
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


def _show_cascade(tuning: CascadeTuning, output: str, as_json: bool) -> int:
    command = f"judgevet --gate {shlex.quote(output)} --state-file STATE.txt"
    if as_json:
        emit_json(tuning.to_json() | {"gate_command": command if tuning else None}, indent=0)
    else:
        ending = ["Gate with:", f"  {command}"] if tuning else ["No gate was written."]
        emit("\n".join(map(printable, [*tuning.sentences(), *ending])))
    return 0 if tuning else NOT_MET


def _gate_command(result: Tuning, records: Records, questions_file: str | None, output: str) -> str:
    meta = records.meta or Meta(questions={})
    noted = {name: value for name, value in meta.opened_with.items() if value}
    wanted = {
        "--questions-file": noted.get("questions") or questions_file or "QUESTIONS.json",
        "--provider": None if meta.provider == DEFAULT_PROVIDER else meta.provider,
        "--base-url": noted.get("base_url"),
        "--model": noted.get("model", result.model),
    }
    state = [] if noted.get("images_only") else ["--state-file", "STATE.txt"]
    image = ["--image", "PHOTO.jpg"] if noted.get("images") else []
    words = ["judgevet", *state, *image, "--policy", output, *meta.gate_options]
    for option, value in (*wanted.items(), *(("--windows", rule) for rule in noted.get("windows", ()))):
        if value and option not in meta.gate_options:
            words += [option, value]
    return printable(shlex.join(words))


def _lines(result: Tuning, loosest: ValidatedPolicy, output: str, report: str | None, command: str | None) -> list[str]:
    lines = list(map(in_cli_terms, result.sentences()))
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
