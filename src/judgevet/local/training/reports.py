"""What training tells its caller."""

from msgspec import Struct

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
