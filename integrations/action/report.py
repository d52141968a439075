"""Annotations and the job summary. A file's name is a stranger's text, and must not become a command or markup."""

import os
from collections import Counter
from collections.abc import Sequence

from action.judging import Verdict

_TITLES = {"fail": "Policy not met", "review": "Needs review", "error": "No verdict (judgevet could not judge this)"}
# GitHub drops a step's whole summary if it is over 1 MiB. This leaves room for the heading.
_LIST_BYTES = 1_000_000


def report_verdicts(result: str, verdicts: Sequence[Verdict], submodules: Sequence[str]) -> None:
    unmet = [verdict for verdict in verdicts if verdict.result != "pass"]
    for path, file_result, detail in unmet:
        _annotate("warning" if file_result == "review" else "error", _TITLES[file_result], f"{path}: {detail}", path)
    for path in submodules:
        _annotate("warning", "Not gated", f"{path}: the files inside a submodule are not judged")
    counts = Counter(verdict.result for verdict in verdicts)
    tally = ", ".join(f"{counts[name]:,} {name}" for name in ("pass", *_TITLES))
    sentence = f"Files: {tally}." if verdicts else "No changed file matches, so there is nothing to gate."
    print(sentence)
    _summarise(result, sentence, _listing(unmet))


def report_failure(message: str) -> None:
    sentence = "judgevet could not judge the files. This says nothing about their content."
    _annotate("error", "No verdict", f"{sentence} Cause: {message}")
    _summarise("error", sentence, [_printable(f"Cause: {message}")])


def _listing(unmet: Sequence[Verdict]) -> list[str]:
    """Where room is short, the details go first, and only then names."""
    lines = [_printable(f"{result:<6}  {path}  {detail}") for path, result, detail in unmet]
    if len("\n".join(lines).encode()) <= _LIST_BYTES:
        return lines
    lines = []
    size = 0
    for path, result, _ in unmet:
        line = _printable(f"{result:<6}  {path}")
        size += len(line.encode()) + 1
        if size > _LIST_BYTES:
            return [*lines, f"... and {len(unmet) - len(lines):,} more; the step's log names them all"]
        lines.append(line)
    return lines


def _summarise(result: str, sentence: str, lines: Sequence[str]) -> None:
    # Each line starts with a word of ours, so none can close the code block.
    block = ["```text", *lines, "```", ""] if lines else []
    with open(os.environ.get("GITHUB_STEP_SUMMARY", os.devnull), "a", encoding="utf-8") as summary:
        summary.write("\n".join([f"### judgevet: {result}", "", sentence, "", *block]))


def _annotate(level: str, title: str, message: str, path: str | None = None) -> None:
    place = "" if path is None else f"file={_escaped(path).replace(':', '%3A').replace(',', '%2C')},"
    print(f"::{level} {place}title={title}::{_escaped(message)}")


def _escaped(text: str) -> str:
    return _printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
