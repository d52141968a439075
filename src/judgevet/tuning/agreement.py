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
from judgevet.tuning.evalues import e_value_below
from judgevet.tuning.sample import state_key
from judgevet.tuning.search import with_reviews
from judgevet.tuning.tiered_rows import Found, TieredRows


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
    differs_from = np.full(len(sampled), -math.inf)
    for results, passes, reviews in zip(early, passing, reviewing, strict=True):
        as_pass = np.array(
            [
                each is None or other is None or _ending(each) != _ending(other)
                for each, other in zip(results, last, strict=True)
            ]
        )
        as_fail = np.array([other is None or other.outcome != "fail" for other in last])
        # A row fails once its trust for a review is under 1 - floor, unless it passes.
        differs_from = np.max(
            [differs_from, np.where(as_pass, passes.trust, -1), np.where(as_fail, 1 - reviews.trust, -1)], axis=0
        )
    states = [first.record.family_fingerprint or state_key(first.record) for first in rows.firsts]
    _, by_state, sizes = np.unique(np.array(states)[sampled], return_inverse=True, return_counts=True)
    weights = np.array([np.ones(len(by_state)), 1 / sizes[by_state]])
    order = np.argsort(-differs_from[sampled])
    ranked = np.append(np.maximum(differs_from[sampled][order], 0), 0)
    differing = np.pad(weights[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    is_shown = e_value_below(differing, weights.sum(axis=1, keepdims=True), bound).min(axis=0) >= 1 / risk
    counts = {"rows": int(sampled.sum())}
    allowed = int(is_shown.sum()) - 1
    if allowed < 0 or ranked[allowed] >= 1:
        return Found(None, counts, ["Ask the last tier about more rows, drawn at random, or allow more disagreement."])
    floor = float(np.nextafter(ranked[allowed], 1)) + 1e-9
    by_tier = [
        with_reviews(passes.rules_at(floor), reviews.rules_at(1 - floor))
        for passes, reviews in zip(passing, reviewing, strict=True)
    ]
    return Found([*by_tier, list(rows.intent.rules)], {**counts, "differ": int((ranked >= floor).sum())}, [])


def _ending(result: RowResult) -> tuple[object, ...]:
    return result.outcome, *(
        each.answer.choice for each in result.rule_results if isinstance(each.answer, ChoiceAnswer)
    )
