"""The statistics behind a certificate, against a known truth and against values worked out by hand."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgevet.tuning.bound import (
    Curve,
    allowed_mistakes,
    best_bound,
    exceeds,
    grown,
    growth_needed,
    loosest_pass_cut,
    tightest_review_floor,
)


def exact_cdf(mistakes, rows, share):
    return sum(math.comb(rows, k) * share**k * (1 - share) ** (rows - k) for k in range(mistakes + 1))


@given(st.integers(0, 400), st.sampled_from([0.02, 0.05, 0.3]), st.sampled_from([0.001, 0.025, 0.05]))
def test_the_allowance_is_the_exact_binomial_one(rows, bound, level):
    allowed = int(allowed_mistakes(rows, bound, level))
    assert exact_cdf(allowed, rows, bound) <= level < exact_cdf(allowed + 1, rows, bound)
    assert exceeds(allowed + 1, rows, bound) == pytest.approx(1 - exact_cdf(allowed, rows, bound))


def kept_by(trust, wrong_at=(), error=0.05, leak=None):
    wrong = np.zeros(len(trust), bool)
    wrong[list(wrong_at)] = True
    curve = Curve.of(np.array(trust, float), wrong)
    cut = loosest_pass_cut(curve, error, leak, 0.05)
    return None if cut is None else int(curve.kept[cut])


def falling(rows):
    return np.linspace(1, 0.999, rows)


def test_59_flawless_rows_prove_5_percent_and_58_do_not():
    assert (kept_by([1] * 59), kept_by([1] * 58), kept_by([1] * 59, [0]), kept_by([])) == (59, None, None, None)


def test_tied_rows_stay_together_and_unreachable_rows_stay_out():
    curve = Curve.of(np.array([0.5, 1, -np.inf, 1, 0.5]), np.array([True, False, True, True, False]))
    assert [curve.floors.tolist(), curve.kept.tolist(), curve.wrong.tolist()] == [[1, 0.5], [2, 4], [1, 2]]
    assert (curve.bad_rows, curve.expected_right) == (3, 3)


def test_very_many_cuts_are_thinned_but_keep_both_ends():
    curve = Curve.of(np.linspace(0, 1, 9000), np.zeros(9000, bool))
    assert (len(curve.kept), curve.kept[0], curve.kept[-1]) == (2000, 1, 9000)


def test_the_cut_stops_where_the_mistakes_outrun_the_allowance():
    # 286 rows allow 8 mistakes at the full level.
    assert kept_by(falling(300), range(280, 300)) == 288


def test_an_early_cut_gets_only_its_share_of_the_risk():
    # Of 1,000 rows, the first 100 have 0.75% of risk: enough for no mistake (0.59%), not for one (3.7%).
    trust = [1] * 100 + [0.9999] * 900
    assert (kept_by(trust, range(100, 1000)), kept_by(trust, range(99, 1000))) == (100, None)


def test_early_cuts_are_tested_only_where_they_allow_one_more_mistake():
    # The allowance first reaches 0, 1 and 2 at 97, 131 and 161 rows.
    assert [kept_by(falling(1000), range(flawless, 1000)) for flawless in (96, 120, 150)] == [None, 97, 131]


def test_an_early_mistake_forfeits_only_the_risk_released_so_far():
    assert kept_by(falling(1000), [0, 1]) == 1000


def test_forfeited_risk_is_not_used_again():
    # Failing all through the first 200 rows forfeits nearly everything, though 9 of 400 would pass at the full level.
    assert kept_by([*falling(400)], range(12)) is None
    assert kept_by([1] * 400, range(12)) == 400


def test_nothing_is_certified_after_a_failure_at_the_full_level():
    assert kept_by([1] * 700 + [0.9] * 60 + [0.8] * 240, range(700, 735)) == 700


def test_the_leak_bound_counts_among_the_bad_rows():
    trust = [1] * 900 + [0.9] * 20 + [-np.inf] * 80
    assert (kept_by(trust, range(900, 1000)), kept_by(trust, range(900, 1000), leak=0.1)) == (920, 900)


def test_the_review_floor_is_an_order_statistic():
    assert tightest_review_floor(np.arange(58.0), 0.05, 0.05) is None
    assert tightest_review_floor(np.arange(59.0), 0.05, 0.05) == 0
    assert tightest_review_floor(np.arange(153.0)[::-1], 0.05, 0.05) == 3


def test_the_estimates_for_a_target_out_of_reach():
    assert (best_bound(0.05, lambda bound: bound > 0.0712), best_bound(0.05, lambda bound: True)) == (0.072, 0.051)
    assert (best_bound(0.001, lambda bound: True), best_bound(0.05, lambda bound: False)) == (0.0011, None)
    assert [best_bound(start, lambda bound: True) for start in (1e-9, 0.0995, 0.98, 0.99)] == [0.0001, 0.1, 0.99, None]
    assert 7 <= growth_needed(lambda factor: factor >= 7) < 7.5
    assert (growth_needed(lambda factor: True), growth_needed(lambda factor: factor > 1001)) == (1.05, None)
    bigger = grown(Curve.of(np.repeat([1, 0.9, 0.5], [10, 85, 100]), np.arange(195) >= 156), 10)
    assert (bigger.kept.tolist(), bigger.wrong.tolist(), bigger.bad_rows) == ([950, 1950], [10, 390], 390)
    assert (bigger.floors.tolist(), bigger.expected_right) == ([0.9, 0.5], pytest.approx(1365))
    for sizes, solid in (([19, 1, 10], [20, 30]), ([49, 1, 1, 449], [50, 51, 500]), ([3, 4], [7])):
        curve = Curve.of(np.repeat(falling(len(sizes)), sizes), np.zeros(sum(sizes), bool))
        assert grown(curve, 1).kept.tolist() == solid


# Each gives a row's chance of being wrong from the model's trust, which is uniform.
TRUTHS = {
    "just over the bound everywhere": lambda trust: np.full_like(trust, 0.052),
    "rising": lambda trust: 0.2 * (1 - trust),
    "confidently wrong": lambda trust: np.where(trust > 0.9, 0.3, 0.03),
}


@pytest.mark.parametrize("truth", TRUTHS.values(), ids=TRUTHS)
@pytest.mark.parametrize("decimals", [2, 9])
def test_the_bound_is_broken_in_at_most_5_percent_of_draws(truth, decimals):
    chance, draws, broken = np.random.default_rng(0), 600, 0
    everyone = np.linspace(0, 1, 20_001).round(decimals)
    for _ in range(draws):
        trust = chance.random(600).round(decimals)
        curve = Curve.of(trust, chance.random(600) < truth(trust))
        cut = loosest_pass_cut(curve, 0.05, None, 0.05)
        broken += cut is not None and truth(everyone[everyone >= curve.floors[cut]]).mean() > 0.05
    assert broken / draws <= 0.05 + 2 * math.sqrt(0.05 * 0.95 / draws)
