"""`judgevet label`: from unlabelled rows to a certified gate folder."""

import shlex
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from typing import Annotated, Literal, NamedTuple

from msgspec.structs import asdict

from judgevet.adapters.inbound.cli.display import status_line
from judgevet.adapters.inbound.cli.exits import NOT_MET, emit, emit_json
from judgevet.adapters.inbound.cli.inputs import JsonFlag, TableOptions, check_paths, read_intent, read_questions
from judgevet.adapters.inbound.cli.options import Argument, Option
from judgevet.documents import printable
from judgevet.errors import UsageError, located, needs_extra
from judgevet.labelling import Labelling, Progress
from judgevet.labelling.session import STORE_FILE, work_folder
from judgevet.labelling.store import Store

_PAGE, _SHEET = "The page", "Or a spreadsheet"
_READING = "reading"


class _Reading(NamedTuple):
    inputs: list[str]
    options: TableOptions


def label(
    *,
    inputs: Annotated[list[str], Argument("Rows, as for batch. Any labels in them are used.", "INPUT...")],
    max_error: Annotated[float, Option("Wrong passes, of the passes: 0.05 is 5%.", "SHARE")],
    output: Annotated[str, Option("The gate folder. The labels are kept beside it, in DIR.labels.", "DIR")],
    questions_file: Annotated[str | None, Option("Without it, the page helps to write the questions.", "FILE")] = None,
    policy: Annotated[
        str | None, Option("Which answers should pass. By default, any label of a Choice.", "FILE")
    ] = None,
    pass_share: Annotated[float | None, Option("The share of rows that should pass.", "SHARE")] = None,
    encoder: Annotated[str | None, Option("As for train.", "NAME")] = None,
    stage: Annotated[
        Literal["teach", "check", "done"] | None, Option("Teach more, check now, or finish with what is certified.")
    ] = None,
    json_output: JsonFlag = False,
    port: Annotated[int, Option("0 takes a free one.", "N", _PAGE, least=0, most=65535)] = 0,
    no_browser: Annotated[bool, Option("Only print the page's address.", group=_PAGE)] = False,
    count: Annotated[int | None, Option("Export this many rows to label.", "N", _SHEET, "--next", least=1)] = None,
    export: Annotated[
        str | None, Option("Where they go. Without --next, all the labels so far.", "FILE", _SHEET)
    ] = None,
    imported: Annotated[
        str | None, Option("Such a file, filled in. ? skips a row.", "FILE", _SHEET, "--import")
    ] = None,
    table_options: TableOptions,
) -> int:
    """Label rows on a page. judgevet picks them, trains as you go, and says when the gate is certified.

    Run the same command again to resume. Exit status 3 means that the rows ran out, or that you finished, with nothing
    certified.
    """
    if (count and not export) or (export and not export.lower().endswith(".csv")):
        raise UsageError("give --export FILE.csv: rows go out only as CSV, though --import takes xlsx too")
    check_paths([*inputs, questions_file, policy], [output, export])
    with needs_extra("label"):
        if not all(map(find_spec, ("scipy", "onnxruntime", "matplotlib", "starlette"))):
            raise ModuleNotFoundError
    questions = None if questions_file is None else read_questions(questions_file)
    intent = None if policy is None else read_intent(policy)
    table_options = _as_before(table_options, inputs, output)
    rows = table_options.rows(inputs, questions)
    is_on_a_page = not (export or imported or json_output or stage == "done")
    with (
        status_line(wanted=not is_on_a_page) as activity,
        Labelling(
            rows,
            questions,
            output,
            max_error=max_error,
            policy=intent,
            pass_share=pass_share,
            encoder=encoder,
            progress=activity,
        ) as work,
    ):
        work.store.put(_READING, _Reading(inputs, replace(table_options, encoding=None, label=None)))
        if imported:
            with located("--import"):
                taken = work.import_labels(imported, table_options.encoding)
            if not json_output:
                emit(f"{taken:,} rows of the file had a label or a skip.")
        if stage:
            work.desk.wish(stage)
        if is_on_a_page:
            progress, exported = (
                _on_a_page(work, port, not no_browser, questions is not None, intent is not None),
                0,
            )
        else:
            exported = work.export(export, count) if export else 0
            progress = work.progress
    if json_output:
        emit_json({**asdict(progress), "exported": exported}, indent=0)
    else:
        emit("\n".join(map(printable, _describe(progress, export, exported, count))))
    return NOT_MET if progress.stage != "done" and (progress.is_stuck or stage == "done") else 0


def _as_before(given: TableOptions, inputs: list[str], output: str) -> TableOptions:
    """The same files are read as they were last time, unless an option says how. Other columns are other states."""
    path = work_folder(output) / STORE_FILE
    if replace(given, encoding=None, label=None) != TableOptions() or not path.exists():
        return given
    with closing(Store(path)) as store:
        before = store.get(_READING, _Reading)
    if before is None or before.inputs != inputs:
        return given
    return replace(before.options, encoding=given.encoding, label=given.label)


def _on_a_page(work: Labelling, port: int, opens_browser: bool, has_questions: bool, has_policy: bool) -> Progress:
    """Until Ctrl-C."""
    from judgevet.adapters.inbound.http import run_server
    from judgevet.adapters.inbound.page.app import Page, create_page_app
    from judgevet.adapters.inbound.page.planning import planning

    app, path = create_page_app(work, Page(work, has_questions_file=has_questions, has_policy_file=has_policy))

    def announce(url: str) -> None:
        emit(f"Ctrl-C stops, and loses nothing. Label at {url}{path}", err=True)
        if opens_browser:
            import webbrowser

            threading.Thread(target=webbrowser.open, args=[url + path], daemon=True).start()

    with planning(work.work, work.output):
        run_server(app, "127.0.0.1", port, announce)
    return work.desk.progress


def _describe(progress: Progress, export: str | None, exported: int, count: int | None) -> Iterator[str]:
    yield f"{progress.labelled:,} rows are labelled. The stage is {progress.stage}."
    if progress.pass_share is not None:
        how = "would pass" if progress.stage == "teach" else "are certified to pass"
        aim = f", for an aim of {progress.aim:.0%}" if progress.aim and progress.stage != "done" else ""
        yield f"{progress.pass_share:.0%} of rows {how}{aim}."
    if progress.labels_needed:
        yield f"About {progress.labels_needed:,} more labels are needed."
    yield from progress.notes
    if export and count and exported:
        yield f"Fill in the expected columns of the {exported:,} rows in {export}, and run this again with --import."
    elif export and not count:
        yield f"{exported:,} labelled rows are in {export}."
    if progress.stage == "check" and progress.pass_share:
        yield "To write the gate with what is certified so far, add --stage done."
    if progress.stage == "done" and progress.gate:
        yield f"The gate and its report are in {progress.gate}. Use it with:"
        yield f"  judgevet --gate {shlex.quote(progress.gate)} --state-file FILE"
