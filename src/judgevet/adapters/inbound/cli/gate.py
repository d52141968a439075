"""`judgevet`: judge one state."""

import os
import sys
from contextlib import redirect_stdout
from typing import Annotated, NoReturn

from judgevet import __version__
from judgevet.adapters.inbound.cli import display
from judgevet.adapters.inbound.cli.commands import COMMANDS
from judgevet.adapters.inbound.cli.exits import STATUS, emit, emit_json
from judgevet.adapters.inbound.cli.inputs import (
    Encoding,
    JsonFlag,
    OptionalPolicyFile,
    OptionalQuestionsFile,
    StateFormatOption,
    check_paths,
    read_policy,
    read_questions,
)
from judgevet.adapters.inbound.cli.options import Argument, Option
from judgevet.adapters.inbound.cli.providers import KeepOptions, ProviderOptions
from judgevet.documents import suggestion
from judgevet.errors import InputError, UsageError, located
from judgevet.files import STDIN, read_state
from judgevet.gates.opened import OpenGate
from judgevet.items import Item
from judgevet.judge import Gate, Judgment
from judgevet.media import ImageEvidence, check_evidence
from judgevet.providers.assembly import ProviderPlan
from judgevet.providers.contract import Call
from judgevet.questions import parse_questions
from judgevet.state import State, parse_state, require_content


def gate(
    *,
    state: Annotated[str | None, Argument("The text to judge. Pass untrusted text by file or stdin.", "STATE")] = None,
    questions: Annotated[str | None, Argument("The questions, as JSON text.", "QUESTIONS")] = None,
    state_file: Annotated[str | None, Option("The content to judge; - is stdin.", "FILE")] = None,
    questions_file: OptionalQuestionsFile = None,
    policy: OptionalPolicyFile = None,
    evidence_file: Annotated[str | None, Option("A JSON manifest of images.", "FILE")] = None,
    image: Annotated[list[str] | None, Option("A picture that every question sees.", "FILE")] = None,
    dry_run: Annotated[bool, Option("Check everything and show the request only.")] = False,
    json_output: JsonFlag = False,
    version: Annotated[bool, Option("Print the version.")] = False,
    show_completion: Annotated[bool, Option("Print the completion script for your shell.")] = False,
    install_completion: Annotated[bool, Option("Install it.")] = False,
    provider: ProviderOptions,
    keeping: KeepOptions,
    state_format: StateFormatOption = None,
    encoding: Encoding = None,
) -> int:
    """Ask a model typed questions about one state, and apply a policy to its answers.

    Example: judgevet --state-file ticket.txt --questions-file questions.json --policy policy.json

    Exit status: 0 passed, 1 no verdict (something broke), 2 usage, 3 policy not met, 4 needs review.
    """
    if version:
        if (state, questions, state_file, questions_file, policy, provider.gate) != (None,) * 6:
            raise UsageError("--version judges nothing, so it takes no inputs")
        emit(f"judgevet {__version__}")
        return 0
    if questions is not None and "{" not in questions:
        _explain_questions(state, competing=questions_file is not None)
    _require_one("STATE", state, "--state-file", state_file, optional=dry_run or bool(image or evidence_file))
    _require_one("--image", image, "--evidence-file", evidence_file, optional=True)
    _require_one("QUESTIONS", questions, "--questions-file", questions_file, optional=provider.gate is not None)
    if state == STDIN:
        raise UsageError("to read the state from stdin, give --state-file -")
    check_paths(
        [state_file, questions_file, policy, evidence_file, *(image or ())],
        [provider.cache, provider.audit_log, keeping.keep],
    )

    cascade = provider.cascade(
        lambda: _read_rules(questions, questions_file, policy), questions, questions_file, policy
    )
    checked = cascade.tiers[0].gate
    content: State | None = None
    if state_file is not None:
        with located("--state-file"):
            content = read_state(state_file, state_format, encoding)
    elif state is not None:
        with located("STATE"):
            content = parse_state(require_content(state), state_format)
    evidence = None if evidence_file is None else _read_evidence(evidence_file, checked)
    if image:
        from judgevet.photos import as_evidence, read_photos

        evidence = as_evidence(read_photos(image), checked.questions)
    if content is None and evidence is not None and not dry_run:
        content = ""
        Item(content, evidence).require_content()

    if dry_run or content is None:
        _show_request(provider.plans_for(cascade)[0], checked, content, evidence, json_output)
        return 0
    # A provider's own printing is no part of the output.
    with redirect_stdout(sys.stderr), provider.open(cascade, keeping.keeper) as opened:
        judgment = _judge(opened, content, evidence)
    if json_output:
        emit_json(judgment.to_json())
    else:
        deciding = cascade.tiers[cascade.positions[judgment.tier or ""]]
        display.show_judgment(judgment, deciding.gate.policy)
        if cascade.certificate is not None:
            emit(f"Certified: {cascade.certificate.promise}.", err=True)
        if state is not None and os.path.isfile(state):
            emit("Note: that judged the file's name as text. For its content, give --state-file.", err=True)
    return STATUS[judgment.result]


def _read_rules(questions: str | None, questions_file: str | None, policy: str | None) -> Gate:
    if questions_file is not None:
        asked = read_questions(questions_file)
    else:
        with located("QUESTIONS"):
            asked = parse_questions(questions or "")
    return Gate(asked, None if policy is None else read_policy(policy, asked))


def _judge(opened: OpenGate, state: State, evidence: ImageEvidence | None) -> Judgment:
    if not any(provider.is_async for provider in opened.providers):
        return opened.judge(state, evidence=evidence)
    import asyncio

    return asyncio.run(opened.async_judge(state, evidence=evidence))


def _explain_questions(state: str | None, *, competing: bool) -> NoReturn:
    """The second argument is no JSON, so it was meant as something else."""
    example = '{"rude": {"type": "noul", "instructions": "Is this rude?"}}'
    hint = suggestion(state, COMMANDS, 0.7) or f"; files go by option, and QUESTIONS is JSON such as {example}"
    raise (UsageError if competing else InputError)(f"the second argument is not the questions{hint}")


def _require_one(argument: str, text: object, option: str, path: str | None, *, optional: bool = False) -> None:
    if text is not None and path is not None:
        raise UsageError(f"give {argument} or {option}, not both")
    if text is None and path is None and not optional:
        raise UsageError(f"give {argument} or {option}; see judgevet --help")


def _read_evidence(path: str, checked: Gate) -> ImageEvidence:
    from judgevet.manifest import read_manifest

    with located("--evidence-file"):
        evidence = read_manifest(path)
        check_evidence(evidence, checked.questions)
    return evidence


def _show_request(
    plan: ProviderPlan, checked: Gate, state: State | None, evidence: ImageEvidence | None, as_json: bool
) -> None:
    with redirect_stdout(sys.stderr):
        preview = plan.preview()
    request = preview.request(Call(Item(state, evidence), checked.questions, preview.model))  # type: ignore[arg-type]
    emit_json({"dry_run": True, "provider": plan.name, "url": preview.url, "request": request})
    if not as_json:
        valid = "The questions and the policy are valid." if checked.policy else "The questions are valid."
        emit(f"{valid} Nothing was sent, and this is no verdict.", err=True)
