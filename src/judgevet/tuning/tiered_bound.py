"""A bound on a cascade's wrong passes.

All tiers are put on one scale, the chance of being right, with one floor to lower. A trained model's probabilities are
on it already. For any other, some labelled rows are spent on learning how far it can be trusted. The rest test the
cuts, just as for one model: see bound.py. A row passes at the first tier that reaches the floor, so a cut's wrong
passes are counted with that tier's answer.
"""

import math
from collections.abc import Sequence

import numpy as np

from judgevet.documents import lot
from judgevet.errors import ErrorKind, InputError
from judgevet.identity import TRAINED_PREFIX
from judgevet.policy import Rule
from judgevet.tuning.bound import Curve, Flags, best_bound, loosest_pass_cut
from judgevet.tuning.evalues import Floats
from judgevet.tuning.goals import percent
from judgevet.tuning.plan import Plan
from judgevet.tuning.ranking import Ranking
from judgevet.tuning.sample import Sample
from judgevet.tuning.search import with_reviews
from judgevet.tuning.thresholds import any_answer
from judgevet.tuning.tiered_rows import Found, TieredRows

_LEAST_CALIBRATING = 0.2
_REACHING = 0.6
_CUTS = 500
# The error that a cut can have and still be certified, as a share of the bound.
_CERTIFIABLE = 0.7
# Asking the next tier about one more row is worth it if that passes this share of a row more.
_CALL_WORTH = 0.05


def bounded_rules(
    rows: TieredRows, error: float, risk: float, holdout: float, seed: int, *, assume_random: bool
) -> Found:
    rankings = [rows.passing(position) for position in range(len(rows.results))]
    kept, settled = _rows_to_use(rows, rankings, assume_random)
    sample = Sample(assume_random)
    labelled = np.array([bool(is_kept) and sample.add(first) for is_kept, first in zip(kept, rows.firsts, strict=True)])
    sample.require_sound()
    lots, weights = np.zeros(len(kept)), np.zeros((2, len(kept)))
    lots[labelled], weights[:, labelled] = [lot(seed, family) for family in sample.families], sample.weights
    uncalibrated = [at for at, model in enumerate(rows.models) if not model.startswith(TRAINED_PREFIX)]
    tested = labelled & (lots < 1 - max(holdout, _LEAST_CALIBRATING)) if uncalibrated else labelled
    right = np.array([rows.right(position) for position in range(len(rankings))])
    for position in uncalibrated:
        calibrating = labelled & ~tested & _likely_to_reach(rankings[:position], kept)
        rankings[position].by_rank().calibrate(calibrating, right[position])
    chances = np.array([ranking.trust for ranking in rankings])
    # An early tier passes at least the rows that the next has no record of, and at most those above its own limit.
    most = [float(chances[position][each].min(initial=math.inf)) for position, each in enumerate(settled)]
    least = _limits(chances[:, kept], most, error)
    trusts = _within(chances, least, most)
    wrong = np.asarray(~right.all(axis=2))
    curve, plan = _curve(trusts[:, tested], wrong[:, tested], weights[:, tested]), Plan(trusts[:, kept].max(axis=0))
    counts = {"rows": int(tested.sum())}
    cut = loosest_pass_cut(curve, plan, error, None, risk) if len(curve.floors) else None
    if cut is None:
        best = (
            best_bound(error, lambda tried: loosest_pass_cut(curve, plan, tried, None, risk) is not None)
            if len(curve.floors)
            else None
        )
        return Found(None, counts, [f"The best bound that they support is {percent(best)}."] if best else [])
    floors = np.clip(curve.floors[cut], [*least, -math.inf], [*most, math.inf])
    reviews: Sequence[Rule | None] = [rule.review for rule in rows.intent.rules]
    sending_on = [rule.review or any_answer(rule) for rule in rows.intent.rules]
    by_tier = [
        with_reviews(ranking.rules_at(floor), reviews if ranking is rankings[-1] else sending_on)
        for ranking, floor in zip(rankings, floors, strict=True)
    ]
    return Found(by_tier, {**counts, "pass": round(curve.kept[0, cut]), "wrong_pass": round(curve.wrong[0, cut])}, [])


def _likely_to_reach(earlier: Sequence[Ranking], kept: Flags) -> Flags:
    """A later tier gets the harder rows, so it is judged on those."""
    if not earlier:
        return kept
    surest = np.max([each.trust for each in earlier], axis=0)
    return np.asarray(surest <= np.quantile(surest[kept], _REACHING, method="lower"))


def _rows_to_use(rows: TieredRows, rankings: Sequence[Ranking], assume_random: bool) -> tuple[Flags, list[Flags]]:
    """All of them, with those that each early tier has to pass, if the next tier lacks only rows that it was sure of.

    Otherwise only the rows that every tier answered, which then have to be a random sample.
    """
    settled = []
    for position, ranking in enumerate(rankings[:-1]):
        failing = np.array([result is not None and result.outcome == "fail" for result in rows.results[position]])
        failing &= all(rule.review for rule in rows.intent.rules)
        lacking = rows.answered[position] & ~rows.answered[position + 1] & ~failing
        surest = ranking.trust >= ranking.trust[lacking].min(initial=math.inf)
        if not np.isfinite(ranking.trust[lacking]).all() or lacking.sum() < 0.9 * surest.sum():
            if not assume_random:
                raise InputError(
                    f"tier {position + 2} has no record of {lacking.sum():,} rows that can reach it. Ask it about "
                    "those or, only if its rows were drawn at random, give `assume_random`",
                    kind=ErrorKind.NOT_RANDOM,
                )
            return rows.in_every_tier, [np.zeros(len(lacking), bool)] * (len(rankings) - 1)
        settled.append(lacking)
    return np.ones(len(rows.firsts), bool), settled


def _within(chances: Floats, least: Sequence[float], most: Sequence[float]) -> Floats:
    """Trusts under which one floor gives each early tier a floor between its two limits."""
    trusts = chances.copy()
    for position, (low, high) in enumerate(zip(least, most, strict=True)):
        trusts[position, chances[position] < low] = -math.inf
        trusts[position, chances[position] >= high] = 1.0
    return trusts


def _limits(chances: Floats, most: Sequence[float], error: float) -> list[float]:
    """For each early tier, the chance below which a row is better sent on. It goes by the chances, and by no label."""
    least = [-math.inf] * len(most)

    def worth(position: int, limit: float) -> float:
        trusts = _within(chances, [*least[:position], limit, *least[position + 1 :]], most)
        curve = _curve(trusts, 1 - np.clip(chances, 0, 1), np.ones((1, chances.shape[1])))
        good = np.flatnonzero(curve.wrong[0] <= _CERTIFIABLE * error * curve.kept[0])
        if not len(good):
            return -math.inf
        return float(curve.kept[0, good[-1]] - _CALL_WORTH * (trusts[position] < curve.floors[good[-1]]).sum())

    for position in reversed(range(len(most))):
        finite = chances[position][np.isfinite(chances[position])]
        limits = [-math.inf, *(np.quantile(finite, np.linspace(0.05, 0.95, 19)) if len(finite) else ())]
        least[position] = max(
            (each for each in limits if each <= most[position]), key=lambda limit: worth(position, limit)
        )
    return least


def _curve(trusts: Floats, wrong: Floats | Flags, weights: Floats) -> Curve:
    """A tier decides a row for the floors that it reaches and that no earlier tier does."""
    finite = np.sort(trusts[np.isfinite(trusts)])
    floors = np.unique(finite[:: max(1, len(finite) // _CUTS)])[::-1]
    first_cuts = np.searchsorted(-floors, -trusts)
    kept, mistakes = np.zeros((2, len(weights), len(floors) + 1))
    taken_from = np.full(trusts.shape[1], len(floors))
    for starts, is_wrong in zip(first_cuts, wrong, strict=True):
        starts = np.minimum(starts, taken_from)
        for totals, amounts in ((kept, weights), (mistakes, weights * is_wrong)):
            for line, each in zip(totals, amounts, strict=True):
                line += np.bincount(starts, each, len(line)) - np.bincount(taken_from, each, len(line))
        taken_from = starts
    kept, mistakes = (np.maximum(each.cumsum(axis=1)[:, :-1], 0) for each in (kept, mistakes))
    return Curve(floors, np.maximum(kept, 1e-9), mistakes, mistakes[:, -1:])
