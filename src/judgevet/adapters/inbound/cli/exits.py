"""The one mapping from outcomes and errors to exit statuses, and the rules for the two streams."""

import json
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress

import msgspec

from judgevet.adapters.inbound.cli.wording import in_cli_terms
from judgevet.documents import encode, printable
from judgevet.errors import ErrorKind, JudgevetError, OutputError, UsageError, declared

BROKEN, USAGE, NOT_MET, REVIEW, INTERRUPTED = 1, 2, 3, 4, 130
STATUS: dict[str | None, int] = {None: 0, "answered": 0, "pass": 0, "error": BROKEN, "fail": NOT_MET, "review": REVIEW}


def run_to_exit(command: Callable[[], int | None], *, as_json: bool) -> int:
    try:
        return command() or 0
    except KeyboardInterrupt:
        return report_error(JudgevetError("interrupted", kind=ErrorKind.INTERRUPTED), as_json=as_json)
    except (Exception, SystemExit) as error:  # a provider that calls sys.exit(0) has not passed anything
        return report_error(declared(error), as_json=as_json)


def report_error(error: JudgevetError, *, as_json: bool) -> int:
    """Print the error, and return its exit status."""
    message = in_cli_terms(str(error)) or error.kind
    report = {"error": message, "kind": error.kind, **({"request_id": error.request_id} if error.request_id else {})}
    with suppress(OutputError):
        emit(json.dumps(report) if as_json else f"judgevet: {printable(message)}", err=True)
    return USAGE if isinstance(error, UsageError) else INTERRUPTED if error.kind == ErrorKind.INTERRUPTED else BROKEN


def emit(text: str, *, err: bool = False) -> None:
    """Print a line. Output that does not arrive is a failure, whatever the verdict was."""
    stream = sys.stderr if err else sys.stdout
    if stream is None:
        raise OutputError("cannot write the output: the stream is closed")
    try:
        encoding = stream.encoding or "utf-8"
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
        stream.flush()
    except OSError as error:
        with suppress(OSError):  # or Python would try again as it exits, and replace our status with its own
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise OutputError(f"cannot write the output: {error.strerror}") from None


def emit_json(value: object, *, indent: int = 2) -> None:
    """As ASCII, which every locale and terminal takes as plain text."""
    text = msgspec.json.format(encode(value), indent=indent).decode()
    emit(re.sub(r"[^\0-~]+", lambda found: json.dumps(found[0])[1:-1], text))
