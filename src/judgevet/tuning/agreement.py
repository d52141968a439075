"""A bound on how often a cascade ends otherwise than its last tier alone would. It needs no labels.

An early tier settles the rows whose outcome it is surest of. It differs on a row if the last tier would give another
outcome, or pass it under another label. A row counts as soon as any early tier that reaches the floor differs on it,
so the count only grows as the floor falls, and the cuts can be tested in order from the strictest.
"""

import math

import numpy as np
from msgspec.structs import replace

from judgevet.answers import ChoiceAnswer
from judgevet.errors import ErrorKind, InputError
from judgevet.policy import validate_policy
from judgevet.records.scoring import RowResult
from judgevet.tuning.bound import Flags
from judgevet.tuning.evalues import Floats, e_value_below
from judgevet.tuning.ranking import chances_right
from judgevet.tuning.sample import state_key
from judgevet.tuning.search import with_reviews
from judgevet.tuning.tiered_rows import Found, TieredRows

# A further round of asking has to save this share of the calls, or it is not worth the user's trouble.
_WORTH_A_ROUND = 0.01


def agreeing_rules(rows: TieredRows, bound: float, risk: float) -> Found:
    """The rows that every tier answered have to be a random sample."""
    *early, last = rows.results
    sampled = rows.in_every_tier
    if any(each is not None and each.record.selection for tier in rows.results for each in tier):
        raise InputError(
            "these rows were picked by their outcome; export a `sample` of all rows", kind=ErrorKind.NOT_RANDOM
        )
    bare = replace(rows.intent.policy, rules=[replace(rule, review=None) for rule in rows.intent.rules])
    unbounded = validate_policy(bare, {rule.name: rule.question for rule in rows.intent.validated_rules})
    passing = [rows.passing(position) for position in range(len(early))]
    reviewing = [rows.reviewing(position, unbounded) for position in range(len(early))]
    # For each way to settle a row, the highest floor that does so, and whether the last tier would end otherwise.
    # A row fails once its trust for a review is under 1 - floor.
    floors = np.array([*(each.trust for each in passing), *(1 - each.trust for each in reviewing)])
    passes_otherwise = [list(map(_ends_otherwise, results, last, strict=True)) for results in early]
    does_not_fail = [other is None or other.outcome != "fail" for other in last]
    differs_from = np.where([*passes_otherwise, *[does_not_fail] * len(early)], floors, 0).max(axis=0).clip(0)
    sureness = floors.max(axis=0)
    advised = _cheapest_sample(sureness, sampled, differs_from < sureness, bound, risk)

    states = [first.record.family_fingerprint or state_key(first.record) for first in rows.firsts]
    _, by_state, sizes = np.unique(np.array(states)[sampled], return_inverse=True, return_counts=True)
    weights = np.array([np.ones(len(by_state)), 1 / sizes[by_state]])
    order = np.argsort(-differs_from[sampled])
    ranked = np.append(differs_from[sampled][order], 0)
    differing = np.pad(weights[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    is_shown = e_value_below(differing, weights.sum(axis=1, keepdims=True), bound).min(axis=0) >= 1 / risk
    counts = {"rows": int(sampled.sum())}
    allowed = int(is_shown.sum()) - 1
    if allowed < 0 or ranked[allowed] >= 1:
        more = "Ask the last tier about more rows, drawn at random, or allow more disagreement."
        return Found(None, counts, [] if advised else [more], advised)
    floor = float(np.nextafter(ranked[allowed], 1)) + 1e-9
    by_tier = [
        with_reviews(passes.rules_at(floor), reviews.rules_at(1 - floor))
        for passes, reviews in zip(passing, reviewing, strict=True)
    ]
    return Found([*by_tier, list(rows.intent.rules)], {**counts, "differ": int((ranked >= floor).sum())}, [], advised)


def _cheapest_sample(sureness: Floats, sampled: Flags, agrees: Flags, bound: float, risk: float) -> int | None:
    """The size of sample that is likely to settle all these rows with the fewest costly calls, if that is a larger one.

    The test holds whenever the user stops, so following this advice takes nothing from the bound.
    """
    rows, chances = len(sureness), chances_right(np.where(sureness > 0, sureness, -math.inf), sampled, agrees)
    differing_so_far = np.sort(1 - chances[np.isfinite(chances)]).cumsum() / rows

    def calls(size: int) -> float:
        can_differ = (e_value_below(np.arange(bound * size), size, bound) >= 1 / risk).sum()
        settled = np.searchsorted(differing_so_far, can_differ / (size + 1)) / rows
        return float(size + (rows - size) * (1 - settled))

    now = int(sampled.sum())
    best = min((min(rows, 10 * math.ceil(size / 10)) for size in np.geomspace(now + 1, rows, 100)), key=calls)
    return best if calls(best) < (1 - _WORTH_A_ROUND) * calls(now) else None


def _ends_otherwise(early: RowResult | None, last: RowResult | None) -> bool:
    return early is None or last is None or _ending(early) != _ending(last)


def _ending(result: RowResult) -> tuple[object, ...]:
    return result.outcome, *(
        each.answer.choice for each in result.rule_results if isinstance(each.answer, ChoiceAnswer)
    )
