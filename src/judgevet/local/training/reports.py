"""What training tells its caller."""

from msgspec import Struct

from judgevet import notebook
from judgevet.datasets.labels import Label
from judgevet.local.trained.manifest import Field, Method

RARE = 5


class LabelReport(Struct, frozen=True):
    """`accuracy` is the share of the label's examples that the model gave that label, in cross-validation."""

    label: Label
    examples: int
    accuracy: float


class Confusion(Struct, frozen=True):
    label: Label
    answer: Label
    rows: int


class DoubtfulRow(Struct, frozen=True):
    """A model that did not see the row gives it `answer`, with this `probability`."""

    id: object
    label: Label
    answer: Label
    probability: float


class QuestionReport(Struct, frozen=True):
    """`accuracy` is cross-validated. `zero_shot_accuracy` is measured on `zero_shot_rows` of the same examples, if any.

    `confused` has the commonest mistakes. So many rows are `likely_wrong`, of which the `most_doubtful` are listed.
    """

    method: Method
    examples: int
    unlabelled: int
    accuracy: float | None
    zero_shot_accuracy: float | None
    zero_shot_rows: int
    rare_labels: list[Label]
    unseen_labels: list[Label]
    by_label: list[LabelReport]
    confused: list[Confusion]
    likely_wrong: int
    most_doubtful: list[DoubtfulRow]


class TrainingReport(Struct, frozen=True):
    """Of all `rows`, some were `trained` on, some `held_out` for `holdout_records`, and some are `unlabelled`.

    `left_out` says why each of the rest could not be used. `near_copies` states are near copies or translations of
    another. `fields` are the parts of a state that are learnt from apart. With `unread_languages`, some rows
    are in a language that the encoder was not made for. `earlier_model` is where the folder's last
    model was moved to.
    """

    model: str
    output: str
    rows: int
    trained: int
    held_out: int
    unlabelled: int
    left_out: list[str]
    near_copies: int
    encoder: str | None
    image_encoder: str | None
    unread_languages: bool
    fields: list[Field]
    holdout_records: str | None
    earlier_model: str | None
    questions: dict[str, QuestionReport]

    def _repr_html_(self) -> str:
        notes = [
            f"Of {self.rows:,} rows, {self.trained:,} were trained on, {self.held_out:,} held out "
            f"and {self.unlabelled:,} unlabelled. The model is in {self.output}."
        ]
        notes += [f"Left out: {reason}." for reason in self.left_out]
        if self.holdout_records:
            notes.append(f"The held-out rows' records, for tuning, are in {self.holdout_records}.")
        if self.near_copies:
            notes.append(f"States that are near copies or translations of another: {self.near_copies:,}.")
        if self.earlier_model:
            notes.append(f"The earlier model was moved to {self.earlier_model}.")
        header = [
            "Question",
            "Method",
            "Examples",
            "Cross-validated accuracy",
            "Zero-shot accuracy",
            "Scarce labels",
            "Labels likely wrong",
        ]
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
    return [
        name,
        report.method,
        f"{report.examples:,}",
        accuracy,
        zero_shot,
        ", ".join(scarce),
        f"{report.likely_wrong:,}",
    ]
