"""`judgevet monitor`: does the certificate still hold?"""

from typing import Annotated

from judgevet.adapters.inbound.cli.exits import NOT_MET, REVIEW, emit, emit_json
from judgevet.adapters.inbound.cli.inputs import (
    GateFolder,
    JsonFlag,
    OptionalPolicyFile,
    OptionalQuestionsFile,
    check_paths,
    read_policy,
    read_questions,
)
from judgevet.adapters.inbound.cli.options import Argument
from judgevet.adapters.inbound.cli.replay import ReportFile
from judgevet.documents import printable
from judgevet.errors import UsageError
from judgevet.files import STDIN
from judgevet.outputs import require_own_kind
from judgevet.questions import as_questions

_STATUS = {"steady": 0, "broken": NOT_MET, "shifted": REVIEW}


def monitor(
    *,
    sources: Annotated[
        list[str], Argument("Records files or audit logs, the oldest first.", "RECORDS_OR_AUDIT_LOG...")
    ],
    gate: GateFolder = None,
    policy: OptionalPolicyFile = None,
    questions_file: OptionalQuestionsFile = None,
    report: ReportFile = None,
    json_output: JsonFlag = False,
) -> int:
    """Set what a gate has answered against its certificate. Run it as often as you like.

    Exit status: 0 steady, 3 labels show that the bound is broken, 4 the traffic has shifted.
    """
    if (gate is None) == (policy is None) or (gate and questions_file) or STDIN in sources:
        raise UsageError("give files to read, and either --gate, or --policy with any --questions-file")
    check_paths([*sources, policy, questions_file], [report])
    from judgevet import tuning
    from judgevet.tuning.monitoring import questions_beside

    if report:
        require_own_kind(report, tuning.REPORT)
    if policy is None:
        found = tuning.monitor(*sources, gate=gate)
    else:
        questions = read_questions(questions_file) if questions_file else as_questions(questions_beside(sources))
        found = tuning.monitor(*sources, policy=read_policy(policy, questions), questions=questions)
    if report:
        tuning.write_monitor_report(report, found)
    if json_output:
        emit_json(found.to_json(), indent=0)
    else:
        emit("\n".join(map(printable, [*found.sentences(), *([f"The report is in {report}."] if report else [])])))
    return _STATUS[found.status]
