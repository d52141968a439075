"""What training tells its caller."""

from msgspec import Struct

from judgevet import notebook
from judgevet.datasets.labels import Label
from judgevet.local.trained.manifest import Method

RARE = 5


class QuestionReport(Struct, frozen=True):
    """`accuracy` is cross-validated. `zero_shot_accuracy` is measured on `zero_shot_rows` of the same examples."""

    method: Method
    examples: int
    unlabelled: int
    accuracy: float | None
    zero_shot_accuracy: float | None
    zero_shot_rows: int
    rare_labels: list[Label]
    unseen_labels: list[Label]


class TrainingReport(Struct, frozen=True):
    """Of all `rows`, some were `trained` on, some `held_out` for `holdout_records`, and the rest are `unlabelled`.

    `near_copies` states are near copies of another. `earlier_model` is where the folder's last model was moved to.
    """

    model: str
    output: str
    rows: int
    trained: int
    held_out: int
    unlabelled: int
    near_copies: int
    holdout_records: str | None
    earlier_model: str | None
    questions: dict[str, QuestionReport]

    def _repr_html_(self) -> str:
        notes = [
            f"Of {self.rows:,} rows, {self.trained:,} were trained on, {self.held_out:,} held out "
            f"and {self.unlabelled:,} unlabelled. The model is in {self.output}."
        ]
        if self.holdout_records:
            notes.append(f"The held-out rows' records, for tuning, are in {self.holdout_records}.")
        if self.near_copies:
            notes.append(f"States that are near copies of another: {self.near_copies:,}.")
        if self.earlier_model:
            notes.append(f"The earlier model was moved to {self.earlier_model}.")
        header = ["Question", "Method", "Examples", "Cross-validated accuracy", "Zero-shot accuracy", "Scarce labels"]
        rows = [_cells(name, question) for name, question in self.questions.items()]
        return notebook.result_html(
            f"Training of {self.model}", notebook.paragraphs(notes), notebook.table(header, rows)
        )


def _cells(name: str, report: QuestionReport) -> list[str]:
    accuracy = zero_shot = "not measured"
    if report.accuracy is not None:
        accuracy = f"{report.accuracy:.1%}"
    if report.zero_shot_accuracy is not None:
        zero_shot = f"{report.zero_shot_accuracy:.1%} on {report.zero_shot_rows:,} rows"
    scarce = [f"{label} (no example)" for label in report.unseen_labels]
    scarce += [f"{label} (under {RARE})" for label in report.rare_labels]
    return [name, report.method, f"{report.examples:,}", accuracy, zero_shot, ", ".join(scarce)]
