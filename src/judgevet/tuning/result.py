"""What `tune` found, as data and in words."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, to_builtins

from judgevet import notebook
from judgevet.identity import TRAINED_PREFIX
from judgevet.policy import ValidatedPolicy
from judgevet.policy_json import policy_to_json
from judgevet.records.summary import UNSCORED, Scores, scores_table
from judgevet.tuning.checking import p_value_above
from judgevet.tuning.goals import MEANINGS, Costs, Shortfall, Targets, percent, promise
from judgevet.tuning.sample import Repeats

# A tight bound takes many labels even with a good model, so they are also measured by the mistakes that they allow.
_MANY_LABELS, _MANY_MISTAKES = 1000, 30
_FEW_LABELS = 100


class Tuning(Struct, frozen=True):
    """`policy` is None when the targets could not be certified; `shortfall` then says how far off they were.

    `fitted` counts the rows that chose the thresholds and `holdout` the rows set aside, both under `policy`.
    """

    goal: Targets | Costs
    model: str
    policy: ValidatedPolicy | None
    shortfall: Shortfall | None
    fitted: Scores
    holdout: Scores
    holdout_keys: frozenset[str]
    left_out: Counter[str]
    repeats: Repeats

    @property
    def certified(self) -> bool:
        return self.policy is not None and self.policy.policy.certificate is not None

    def __bool__(self) -> bool:
        return self.policy is not None

    def __repr__(self) -> str:
        return f"Tuning({' '.join(self.sentences())})"

    def _repr_html_(self) -> str:
        parts = [notebook.paragraphs(self.sentences())]
        if self.policy is not None:
            rules = [
                [rule["question"], _predicate_text(rule["pass"]), _predicate_text(rule.get("review"))]
                for rule in policy_to_json(self.policy)["rules"]
            ]
            parts.append(notebook.table(["Question", "Pass", "Review"], rules))
            parts.append(scores_table({"Rows tuned on": self.fitted, "Rows set aside": self.holdout}))
        left_out = [f"Left out: {rows:,} {UNSCORED.get(reason, reason)}." for reason, rows in self.left_out.items()]
        return notebook.result_html(f"Tuning for {self.model}", *parts, notebook.paragraphs(left_out))

    def to_json(self) -> dict[str, Any]:
        outcome = {"certified": self.certified, "model": self.model, "goal": to_builtins(self.goal)}
        rows = {"left_out": dict(self.left_out), "repeats": to_builtins(self.repeats)}
        if self.policy is None:
            return {**outcome, "shortfall": to_builtins(self.shortfall), **rows}
        counts = {"fitted": self.fitted.to_json(), "holdout": self.holdout.to_json(), **rows}
        return {**outcome, **counts, "policy": policy_to_json(self.policy)}

    def sentences(self) -> list[str]:
        """The decision in plain words."""
        if isinstance(self.goal, Costs):
            decision = ["Not certified: these thresholds have the lowest cost on these labels, and promise no bound."]
        elif self.shortfall is not None:
            decision = list(self._refusal(self.goal, self.shortfall))
        else:
            decision = list(self._certified(self.goal))
        return [*decision, *self.repeats.sentences(), *self._way_to_count_apart()]

    def _certified(self, targets: Targets) -> Iterator[str]:
        yield f"Certified: {promise(targets.bounds, targets.confidence)}."
        for name, bound in targets.bounds.items():
            share = getattr(self.holdout, name)
            if (share.value or 0) > bound:
                by_chance = p_value_above([share], bound) > 1 - targets.confidence
                verdict = "as chance can explain" if by_chance else "which casts doubt on it"
                yield f"Among the rows set aside, {share.value:.1%} {MEANINGS[name]}: above the bound, {verdict}."
        bad, rows = self.fitted.leak.total, self.fitted.rows
        if 0 < bad <= targets.error * rows and targets.leak is None:
            yield (
                f"Only {bad:,} of {rows:,} rows are bad, so passing everything would meet this target too. "
                f"The policy passes {self.fitted.leak.count:,} of those {bad:,}; `max_leak` bounds that share."
            )
        if targets.miss is not None and not self.fitted.count("fail"):
            yield "No row fails: to keep the misses within their bound, all that do not pass go to review."

    def _refusal(self, targets: Targets, shortfall: Shortfall) -> Iterator[str]:
        yield f"Not certified: these labels cannot show that, {promise(targets.bounds, targets.confidence)}."
        if shortfall.best is None:
            yield "They support no bound at all."
        else:
            yield f"The best {shortfall.bound} bound that they support is {percent(shortfall.best)}."
        more = shortfall.more_labels
        if more is None:
            yield self._out_of_reach(shortfall)
            return
        if shortfall.bound == "error" and more > max(_MANY_LABELS, _MANY_MISTAKES / targets.error):
            yield f"A better model is the quicker way: {self._better_model()}."
            yield f"With this model it would take roughly {more:,} more labels."
        else:
            yield f"Roughly {more:,} more labels would likely do."
        yield "You may add labels and run this again as often as you like: a certificate holds whenever you stop."
        if self.holdout_keys:
            yield f"{len(self.holdout_keys):,} rows were set aside for reporting; `holdout` 0 certifies with those too."

    def _out_of_reach(self, shortfall: Shortfall) -> str:
        if shortfall.bound == "leak" and shortfall.best is None:
            return "They hold too few bad rows to bound the share of those that pass; label a sample that has more."
        if shortfall.bound == "miss":
            return "No number of labels would do: the policy's review predicates are too strict; loosen or remove them."
        if self.repeats.states < _FEW_LABELS:
            return (
                f"They are too few to say whether more would help, or only a better model. Label {_FEW_LABELS} first."
            )
        return f"On these labels the model is too weak for any number of labels; {self._better_model()}."

    def _better_model(self) -> str:
        if self.model.startswith(TRAINED_PREFIX):
            return "train it on more rows, and look for wrong labels with `check_labels`"
        return "train one on these labels with `train`, reword the questions, or ask a stronger model"

    def _way_to_count_apart(self) -> Iterator[str]:
        if self.shortfall is not None and self.repeats.states < self.repeats.rows / 2:
            yield "Label other states or, only if these were drawn at random from such traffic, give `assume_random`."


def _predicate_text(predicate: dict[str, Any] | None) -> str:
    return "none" if predicate is None else json.dumps(predicate, ensure_ascii=False)
