"""The rows that may count as evidence: labelled, drawn at random, unseen by the model, each state once."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from judgevet.batch import RowResult
from judgevet.batch.records import Record
from judgevet.documents import fingerprint
from judgevet.errors import InputError, PolicyDefinitionError
from judgevet.policy import NoulRule, ValidatedPolicy

_REVIEW = re.compile(rb'\{\s*"result"\s*:\s*"review"')
_WITNESSES = 8
_WITNESS_DIGITS = 14
_DRAW = (
    "and the bound needs a random sample. Draw one to label with replay --sample; "
    "only if the labelled rows were drawn at random, give --assume-random"
)


def state_key(record: Record) -> str:
    """Records of other tools do not say which state they are about, so there each line stands for itself."""
    return record.state_fingerprint or fingerprint((record.id, record.answers))


def require_one_sided(policy: ValidatedPolicy) -> None:
    for position, rule in enumerate(policy.rules):
        for predicate in (rule, rule.review):
            if isinstance(predicate, NoulRule) and None not in (predicate.minimum, predicate.maximum):
                raise PolicyDefinitionError(
                    f"rules[{position}]: a Noul rule with both bounds has no right answer to tune for; keep min or max"
                )


class Evidence:
    """Filters results down to the usable ones, and accounts for the rest in `left_out`."""

    def __init__(self) -> None:
        self.left_out: Counter[str] = Counter()
        self.keys: dict[str, None] = {}
        self._models: set[str | None] = set()
        self._selected = False
        self._all_review = True
        self._first_error = ""

    def usable(self, results: Iterable[RowResult]) -> Iterator[RowResult]:
        for result in results:
            record = result.record
            if result.kind == "label":  # leaving out the rows that were hard to label would flatter the model
                raise InputError(f"the record {record.id!r:.60}: {result.error}", kind="label")
            if reason := result.unscored:
                self.left_out[reason] += 1
                self._first_error = self._first_error or result.error or ""
            elif (key := state_key(record)) in self.keys:
                self.left_out["repeated_state"] += 1
            else:
                self.keys[key] = None
                self._models.add(record.model)
                self._selected |= record.selection is not None
                self._all_review = self._all_review and bool(_REVIEW.match(bytes(record.policy)))
                yield result

    def require_sound(self, assume_random: bool) -> None:
        if not self.keys:
            if self.left_out["seen_in_training"]:
                raise InputError("the model was trained on these rows; use the holdout records that train wrote")
            why = self._first_error if self.left_out.keys() == {"error"} else "give batch the labels, with --label"
            raise InputError(f"no row has both an answer and a label for every rule: {why}")
        if len(self._models) > 1 or None in self._models:
            raise InputError("the records mix models, or name none; a bound holds for one model only")
        if assume_random:
            return
        if self._selected or self._all_review:
            raise InputError(
                f"these rows were picked by their outcome, like a review queue, {_DRAW}", kind="not_random"
            )
        if missing := self.left_out["missing_label"]:
            raise InputError(f"{missing:,} rows lack a label, {_DRAW}", kind="not_random")

    @property
    def model(self) -> str:
        (model,) = self._models
        return model or ""

    @property
    def fingerprint(self) -> str:
        return fingerprint(sorted(self.keys))

    @property
    def witnesses(self) -> str:
        """The starts of the lowest keys: a fixed random handful, by which the same rows are known in other records."""
        return " ".join(key[:_WITNESS_DIGITS] for key in sorted(self.keys)[:_WITNESSES])

    def includes_any(self, witnesses: str) -> bool:
        return not set(witnesses.split()).isdisjoint(key[:_WITNESS_DIGITS] for key in self.keys)
