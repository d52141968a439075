"""`tune`: gather the evidence, set a holdout aside, search, and count what the result does with the real evaluator."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from msgspec import Struct, to_builtins
from msgspec.structs import replace

from judgevet.batch import Records, replay_rows
from judgevet.batch.replaying import AnyPolicy, AnyRecords, as_records
from judgevet.batch.scoring import Mark, Standing
from judgevet.batch.summary import Scores
from judgevet.documents import fingerprint
from judgevet.errors import InputError, UsageError
from judgevet.policy import Certificate, Policy, ValidatedPolicy, validate_policy
from judgevet.policy.certificate import Fingerprints
from judgevet.policy.validation import rules_fingerprint, wording_fingerprint
from judgevet.policy_json import policy_to_json
from judgevet.questions import AnyQuestions
from judgevet.tuning.bound import exceeds
from judgevet.tuning.dials import Dial, pass_dial, review_dial
from judgevet.tuning.goals import MEANINGS, Costs, Shortfall, Targets, percent, promise
from judgevet.tuning.sample import Evidence, require_one_sided, state_key
from judgevet.tuning.search import Labelled, Panel, certified_rules, cheapest_rules, planning_rows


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

    @property
    def certified(self) -> bool:
        return self.policy is not None and self.policy.policy.certificate is not None

    def __bool__(self) -> bool:
        return self.policy is not None

    def __repr__(self) -> str:
        return f"Tuning({' '.join(self.sentences())})"

    def to_json(self) -> dict[str, Any]:
        outcome = {"certified": self.certified, "model": self.model, "goal": to_builtins(self.goal)}
        if self.policy is None:
            return {**outcome, "shortfall": to_builtins(self.shortfall), "left_out": dict(self.left_out)}
        counts = {"fitted": self.fitted.to_json(), "holdout": self.holdout.to_json(), "left_out": dict(self.left_out)}
        return {**outcome, **counts, "policy": policy_to_json(self.policy)}

    def sentences(self) -> list[str]:
        """The decision in plain words."""
        if isinstance(self.goal, Costs):
            return ["Not certified: these thresholds have the lowest cost on these labels, and promise no bound."]
        if self.shortfall is not None:
            return list(_explain(self.shortfall, self.goal, len(self.holdout_keys)))
        words = [f"Certified: {promise(self.goal.bounds, self.goal.confidence)}."]
        for name, bound in self.goal.bounds.items():
            share = getattr(self.holdout, name)
            if (share.value or 0) > bound:
                by_chance = exceeds(share.count, share.total, bound)
                verdict = "as chance can explain" if by_chance > 1 - self.goal.confidence else "which casts doubt on it"
                seen = f"{share.value:.1%} {MEANINGS[name]}"
                words.append(f"Among the rows set aside, {seen}: above the bound, {verdict} (p = {by_chance:.2g}).")
        bad, rows = self.fitted.leak.total, self.fitted.rows
        if bad <= self.goal.error * rows and self.goal.leak is None:
            words.append(
                f"Only {bad:,} of {rows:,} rows are bad, so passing everything would meet this target too. "
                f"The policy passes {self.fitted.leak.count:,} of those {bad:,}; --max-leak bounds that share."
            )
        if self.goal.miss is not None and not self.fitted.count("fail"):
            words.append("No row fails: to keep the misses within their bound, all that do not pass go to review.")
        return words


def tune(
    records: AnyRecords,
    policy: AnyPolicy,
    *,
    max_error: float | None = None,
    max_miss: float | None = None,
    max_leak: float | None = None,
    confidence: float = 0.95,
    costs: Costs | None = None,
    holdout: float = 0.25,
    seed: int = 0,
    assume_random: bool = False,
    questions: AnyQuestions | None = None,
) -> Tuning:
    """Tighten `policy` so that as many rows pass as the bounds allow, or, with `costs`, to the lowest cost."""
    goal = goal_of(max_error, max_miss, max_leak, confidence, costs)
    if not 0 <= holdout < 1:
        raise UsageError("--holdout must be a share from 0 to below 1")
    if isinstance(records, Iterable) and not isinstance(records, str | os.PathLike | Records):
        records = list(records)  # they are read twice
    saved = as_records(records, questions)
    intent: Policy = replace(policy.policy if isinstance(policy, ValidatedPolicy) else policy, certificate=None)
    loosest = validate_policy(intent, saved.questions)
    require_one_sided(loosest)

    evidence = Evidence()
    reviews = (goal.miss if isinstance(goal, Targets) else goal.review) is not None
    readings = _Readings(loosest, reviews)
    for result in evidence.usable(replay_rows(saved, loosest)):
        readings.add(result.marks)
    evidence.require_sound(assume_random)

    keys = list(evidence.keys)
    # Ordered by a hash of the state, so that neither the file's order nor a label can affect the split.
    shuffled = sorted(range(len(keys)), key=lambda index: fingerprint((seed, keys[index])))
    held = round(len(keys) * holdout)
    if held == len(keys):
        raise InputError("the holdout leaves no row to tune on; label more rows")
    holdout_keys = frozenset(keys[index] for index in shuffled[:held])
    rows = readings.labelled(shuffled[held:])
    if isinstance(goal, Targets):
        found = certified_rules(rows, loosest.rules, goal)
    else:
        found = cheapest_rules(rows, loosest.rules, goal)
    if isinstance(found, Shortfall):
        more = found.more_labels and _roughly(found.more_labels / (1 - holdout))
        shortfall = replace(found, more_labels=more)
        return Tuning(goal, evidence.model, None, shortfall, Scores(), Scores(), holdout_keys, evidence.left_out)

    tuned = replace(intent, rules=found)
    fitted, set_aside = Scores(), Scores()
    planning = planning_rows(len(keys) - held, len(found)) if isinstance(goal, Targets) else 0
    scores = {keys[index]: fitted for index in shuffled[held + planning :]}
    scores |= dict.fromkeys(holdout_keys, set_aside)
    for result in replay_rows(saved, tuned):
        if not result.unscored and (tally := scores.pop(state_key(result.record), None)) is not None:
            tally.standings[result.standing] += 1
    if isinstance(goal, Targets):
        tuned = replace(tuned, certificate=_certificate(tuned, goal, saved, evidence, fitted))
    validated = validate_policy(tuned, saved.questions)
    return Tuning(goal, evidence.model, validated, None, fitted, set_aside, holdout_keys, evidence.left_out)


def goal_of(
    error: float | None, miss: float | None, leak: float | None, confidence: float, costs: Costs | None
) -> Targets | Costs:
    if costs is None and error is not None:
        return Targets(error, miss, leak, confidence)
    if costs is not None and (error, miss, leak) == (None, None, None):
        return costs
    raise UsageError("give either --max-error, or --cost-wrong-pass and --cost-wrong-fail")


class _Readings:
    """What the dials read on each row, kept as plain numbers so that the answers need not be."""

    def __init__(self, policy: ValidatedPolicy, reviews: bool) -> None:
        self._rules = len(policy.rules)
        self._dials: list[Dial] = [pass_dial(bound) for bound in policy.bound_rules]
        self._dials += [review_dial(bound) for bound in policy.bound_rules] if reviews else []
        self._columns: list[list[Any]] = [[] for _ in self._dials]
        self._standings: list[Standing] = []

    def add(self, marks: Sequence[Mark]) -> None:
        for dial, column, mark in zip(self._dials, self._columns, cycle(marks)):
            column.append(dial.read(mark.answer))
        self._standings += [mark.standing for mark in marks]

    def labelled(self, rows: list[int]) -> Labelled:
        count = self._rules
        columns = [np.array(column, dtype=float)[rows] for column in self._columns]
        right = np.array([standing.right for standing in self._standings]).reshape(-1, count)[rows]
        deserved = np.array([standing.deserved for standing in self._standings]).reshape(-1, count)[rows]
        reviewing = Panel(self._dials[count:], columns[count:]) if columns[count:] else None
        return Labelled(Panel(self._dials[:count], columns[:count]).level(), reviewing, right, np.all(deserved, axis=1))


def _certificate(policy: Policy, targets: Targets, saved: Records, evidence: Evidence, scores: Scores) -> Certificate:
    counts = {
        "rows": scores.rows,
        "pass": scores.error.total,
        "wrong_pass": scores.error.count,
        "deserving": scores.miss.total,
        "wrong_fail": scores.miss.count,
        "bad": scores.leak.total,
    }
    wording = wording_fingerprint(policy.rules, saved.questions)
    return Certificate(
        model=evidence.model,
        provider=saved.meta.provider if saved.meta else None,
        confidence=targets.confidence,
        bounds=targets.bounds,
        counts=counts,
        fingerprints=Fingerprints(rules_fingerprint(policy.rules), wording, evidence.fingerprint, evidence.witnesses),
    )


def _roughly(count: float) -> int:
    """Rounded up, to digits that the estimate can stand behind."""
    step = max(10, 10 ** int(math.log10(count)) // 2)
    return int(math.ceil(count / step) * step)


def _explain(shortfall: Shortfall, targets: Targets, held_out: int) -> Iterator[str]:
    yield f"Not certified: these labels cannot show that, {promise(targets.bounds, targets.confidence)}."
    if shortfall.best is None:
        yield "They support no bound at all."
    else:
        yield f"The best {shortfall.bound} bound that they support is {percent(shortfall.best)}."
    if shortfall.more_labels is not None:
        yield f"Roughly {shortfall.more_labels:,} more labels would likely do."
        if held_out:
            yield f"{held_out:,} rows were set aside for reporting; --holdout 0 certifies with those too."
    elif shortfall.bound == "leak" and shortfall.best is None:
        yield "They hold too few bad rows to bound the share of those that pass; label a sample that has more."
    elif shortfall.bound == "miss":
        yield "No number of labels would do: the policy's own review predicates are too strict; loosen or remove them."
    else:
        yield "On this evidence the model is too weak for any number of labels; reword the questions, or train a model."
    yield "Each further try on the same labels weakens the confidence of whichever one succeeds."
