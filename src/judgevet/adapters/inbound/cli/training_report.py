"""What `judgevet train` prints for people."""

import shlex
from collections.abc import Iterator

from judgevet.adapters.inbound.cli.display import table
from judgevet.documents import printable
from judgevet.local.training.reports import RARE, QuestionReport, TrainingReport

_SHOWN, _MISTAKES_SHOWN = 8, 3
_ROWS_TIMES_BOUND = 30


def describe(report: TrainingReport, check_labels: str | None) -> Iterator[str]:
    yield from _rows_used(report)
    yield ""
    yield "Accuracy:"
    header = ("question", "examples", "method", "cross-validated", "zero-shot")
    yield from table([header, *(_row(name, question) for name, question in report.questions.items())])
    yield ""
    for name, question in report.questions.items():
        yield f"{name}:"
        yield from (f"  {note}" for note in (*_notes(question), *_mistakes(question)))
    yield ""
    if check_labels:
        yield f"Correct any wrong labels at the top of {check_labels}, and train on it. Held-out rows are not checked."
    elif any(question.likely_wrong for question in report.questions.values()):
        yield "To go through the labels that are likely wrong, add --check-labels labels.csv."
    yield from _next_steps(report)


def _rows_used(report: TrainingReport) -> Iterator[str]:
    skipped = f", skipped {report.unlabelled:,} with no label" if report.unlabelled else ""
    yield f"Trained {report.model} on {report.trained:,} rows; held out {report.held_out:,}{skipped}."
    yield from (f"Left out {reason}." for reason in report.left_out[:_SHOWN])
    if len(report.left_out) > _SHOWN:
        yield f"Left out {len(report.left_out) - _SHOWN:,} more, which --json lists."
    if report.near_copies:
        yield f"Near copies or translations of another row, kept on its side of the holdout: {report.near_copies:,}."
    for kind, encoder in (("Text is", report.encoder), ("Images are", report.image_encoder)):
        if encoder:
            yield f"{kind} encoded by {encoder}."
    if report.unread_languages:
        yield "That model is for English, and some rows are not. --encoder multilingual reads 50 languages."
    if len(report.fields) > 1:
        names = (" with ".join(map(repr, field.keys)) for field in report.fields)
        yield f"Each of these has its own weight: {', '.join(names)}."
    for field in report.fields:
        if field.windows:
            name = repr(field.keys[0]) if field.keys else "text"
            yield f"Every word of a long {name} counts, and about its first {90 * field.windows:,} are also embedded."
    if report.earlier_model:
        yield f"The model that was in this folder is now in {report.earlier_model}."


def _next_steps(report: TrainingReport) -> Iterator[str]:
    yield f"Use it with: --provider local --model {shlex.quote(report.output)}"
    if report.holdout_records is None:
        yield "No rows were held out. To certify a policy, run batch on other labelled rows, then tune."
        return
    if report.held_out < _ROWS_TIMES_BOUND:
        yield f"So few held-out rows certify nothing. A bound of 0.1 takes about {_ROWS_TIMES_BOUND * 10}; label more."
        return
    bound = next((bound for bound in (0.05, 0.1, 0.2) if bound * report.held_out >= _ROWS_TIMES_BOUND), 0.3)
    if bound > 0.05:
        yield f"A bound of 0.05 usually takes about {_ROWS_TIMES_BOUND * 20} held-out rows."
    yield "Certify a policy on the held-out rows:"
    records = shlex.quote(report.holdout_records)
    yield f"  judgevet tune {records} --policy policy.json --max-error {bound} --holdout 0 --output certified.json"


def _row(name: str, question: QuestionReport) -> tuple[str, ...]:
    accuracy = "-" if question.accuracy is None else f"{question.accuracy:.3f}"
    untrained = question.zero_shot_accuracy
    zero_shot = "not tried" if untrained is None else f"{untrained:.3f} on {question.zero_shot_rows:,} rows"
    return printable(name), f"{question.examples:,}", question.method, accuracy, zero_shot


def _notes(question: QuestionReport) -> Iterator[str]:
    if question.method == "zero-shot":
        yield "keeps the zero-shot answer, since these labels teach nothing better"
    commonest = max(question.by_label, key=lambda label: label.examples, default=None)
    if commonest and (question.accuracy or 0) <= (share := commonest.examples / question.examples):
        yield f"has learnt little: always answering {_named(commonest.label)} would be right for {share:.3f}"
    if question.unlabelled:
        yield f"{question.unlabelled:,} training rows have no label for it"
    for labels, note in ((question.unseen_labels, "no example"), (question.rare_labels, f"under {RARE} examples")):
        if labels:
            yield f"{note} of {_listed(list(map(_named, labels)), len(labels), _SHOWN)}"


def _mistakes(question: QuestionReport) -> Iterator[str]:
    if weakest := sorted(question.by_label, key=lambda label: label.accuracy):
        figures = [f"{_named(each.label)} {each.accuracy:.2f} of {each.examples:,}" for each in weakest]
        yield f"accuracy by label, lowest first: {_listed(figures, len(figures), _SHOWN)}"
    if question.confused:
        pairs = [f"{_named(each.label)} taken for {_named(each.answer)} ({each.rows:,})" for each in question.confused]
        yield f"most confused: {', '.join(pairs[:_MISTAKES_SHOWN])}"
    if question.likely_wrong:
        rows = [f"id {row.id} ({_named(row.label)}, looks like {_named(row.answer)})" for row in question.most_doubtful]
        yield f"labels likely wrong: {_listed(rows, question.likely_wrong, _MISTAKES_SHOWN)}"


def _named(label: object) -> str:
    return ("yes" if label else "no") if isinstance(label, bool) else repr(label)


def _listed(items: list[str], total: int, most: int) -> str:
    return ", ".join(items[:most]) + (f" and {total - most:,} more" if total > most else "")
