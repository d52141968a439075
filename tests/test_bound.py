"""The statistics behind a certificate, against a known truth and against values worked out exactly."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgevet.tuning.bound import Curve, best_bound, growth_needed, loosest_pass_cut, tightest_review_floor
from judgevet.tuning.evalues import e_value_above, e_value_below
from judgevet.tuning.plan import Plan


def chance_of_ever_winning(e_value, bound, rows=3000):
    """Exactly, for someone who looks after every label, where the true share is the bound."""
    still_going, won = np.ones(1), 0.0
    for total in range(1, rows + 1):
        still_going = np.convolve(still_going, [1 - bound, bound])
        wins = e_value(np.arange(total + 1), total, bound) >= 20
        won += still_going[wins].sum()
        still_going[wins] = 0
    return won


@pytest.mark.parametrize("e_value", [e_value_below, e_value_above])
@pytest.mark.parametrize("bound", [0.02, 0.05, 0.3])
def test_looking_after_every_label_spends_most_of_the_risk_and_no_more(e_value, bound):
    assert 0.025 < chance_of_ever_winning(e_value, bound, rows=1500) <= 0.05


@given(st.integers(0, 300), st.integers(0, 3000), st.sampled_from([0.001, 0.05, 0.5]))
def test_each_bet_is_fair_at_the_bound(count, others, bound):
    for e_value in (e_value_below, e_value_above):
        now, counted, not_counted = (e_value(count + a, count + others + b, bound) for a, b in ((0, 0), (1, 1), (0, 1)))
        if max(now, counted, not_counted) < 1e20:
            assert bound * counted + (1 - bound) * not_counted == pytest.approx(now)


def curve_of(trust, wrong, weights=None):
    return Curve.of(np.array(trust, float), np.array(wrong), np.ones((1, len(trust))) if weights is None else weights)


def kept_by(trust, wrong_at=(), error=0.05, leak=None, weights=None):
    curve = curve_of(trust, np.isin(np.arange(len(trust)), list(wrong_at)), weights)
    cut = loosest_pass_cut(curve, Plan(np.array(trust, float)), error, leak, 0.05)
    return None if cut is None else int(curve.kept[0, cut])


def falling(rows):
    return np.linspace(1, 0.999, rows)


@pytest.mark.parametrize(("error", "rows"), [(0.1, 62), (0.05, 95), (0.02, 186)])
def test_the_fewest_flawless_rows_are_as_the_docs_say(error, rows):
    assert next(count for count in range(999) if kept_by([1] * count, error=error)) == rows


def test_tied_rows_stay_together_and_unreachable_rows_stay_out():
    curve = curve_of([0.5, 1, -np.inf, 1, 0.5], [True, False, True, True, False])
    assert [part.tolist() for part in (curve.floors, curve.kept, curve.wrong, curve.bad)] == [
        [1, 0.5],
        [[2, 4]],
        [[1, 2]],
        [[3]],
    ]


def test_very_many_cuts_are_thinned_but_keep_both_ends():
    (kept,) = curve_of(np.linspace(0, 1, 9000), np.zeros(9000, bool)).kept
    assert (len(kept), kept[0], kept[-1]) == (2000, 1, 9000)


def test_the_cut_stops_where_the_mistakes_outrun_the_evidence():
    # One look with an exact binomial test would allow 8 mistakes here.
    assert 284 <= kept_by(falling(300), range(280, 300)) < 288


def test_mistakes_among_the_surest_rows_do_not_end_the_search():
    assert kept_by(falling(1000), range(8)) == 1000


def test_a_start_supports_nothing_beyond_a_cut_that_failed():
    trust = [1] * 1000 + [0.9] * 40 + [0.8] * 300
    assert e_value_below(40, 1340, 0.05) > 20 > e_value_below(40, 1040, 0.05)
    assert kept_by(trust, range(1000, 1040)) == 1000


def test_with_enough_labels_a_boastful_model_still_passes_its_few_good_rows():
    assert 1000 <= kept_by(falling(10_000), range(1000, 10_000)) < 1050


def test_the_plan_starts_stricter_for_a_model_that_expects_mistakes():
    def main_rank(trust):
        main = max(Plan(trust).bets(0.05), key=lambda bet: bet.stake)
        return (trust >= np.median(main.starts)).mean()

    assert sum(bet.stake for bet in Plan(falling(100)).bets(0.05)) == pytest.approx(1)
    assert main_rank(np.linspace(1, 0.6, 1000)) < 0.3 < 0.5 < main_rank(falling(1000))


def test_the_bound_has_to_hold_under_each_way_to_count():
    rows, copies = np.ones(200), np.full(200, 1 / 4)
    assert [kept_by([1] * 200, weights=np.array([rows, other])) for other in (rows, copies)] == [200, None]


def test_the_leak_bound_counts_among_the_bad_rows():
    trust = [1] * 900 + [0.9] * 20 + [-np.inf] * 80
    assert (kept_by(trust, range(900, 1000)), kept_by(trust, range(900, 1000), leak=0.1)) == (920, 900)


@pytest.mark.parametrize(("rows", "floor"), [(82, None), (83, 0), (300, 6)])
def test_the_review_floor_is_an_order_statistic(rows, floor):
    assert tightest_review_floor(np.arange(float(rows))[::-1], np.ones((1, rows)), 0.05, 0.05) == floor


def test_the_estimates_for_a_target_out_of_reach():
    assert (best_bound(0.05, lambda bound: bound > 0.0712), best_bound(0.05, lambda bound: True)) == (0.072, 0.051)
    assert (best_bound(0.001, lambda bound: True), best_bound(0.05, lambda bound: False)) == (0.0011, None)
    assert [best_bound(start, lambda bound: True) for start in (1e-9, 0.0995, 0.98, 0.99)] == [0.0001, 0.1, 0.99, None]
    assert 7 <= growth_needed(lambda factor: factor >= 7) < 7.5
    assert (growth_needed(lambda factor: True), growth_needed(lambda factor: factor > 1001)) == (1.05, None)
    bigger = curve_of(np.repeat([1, 0.5], [5, 95]), np.arange(100) >= 80).grown(10)
    assert (bigger.kept.tolist(), bigger.bad.tolist()) == ([[50, 1000]], [[200]])
    assert bigger.wrong[0] == pytest.approx([5, 200])


# Each gives a row's chance of being wrong from the model's trust, which is uniform.
TRUTHS = {
    "just over the bound everywhere": lambda trust: np.full_like(trust, 0.051),
    "rising": lambda trust: 0.2 * (1 - trust),
    "confidently wrong": lambda trust: np.where(trust > 0.9, 0.3, 0.03),
}


@pytest.mark.parametrize("truth", TRUTHS.values(), ids=TRUTHS)
@pytest.mark.parametrize("decimals", [2, 9])
def test_adding_labels_until_a_certificate_comes_breaks_the_bound_in_at_most_5_percent_of_runs(truth, decimals):
    chance, runs, broken = np.random.default_rng(0), 300, 0
    everyone = np.linspace(0, 1, 20_001).round(decimals)
    for _ in range(runs):
        trust = chance.random(1500).round(decimals)
        wrong = chance.random(1500) < truth(trust)
        for labels in range(100, 1501, 100):
            curve = curve_of(trust[:labels], wrong[:labels])
            if (cut := loosest_pass_cut(curve, Plan(trust[:labels]), 0.05, None, 0.05)) is not None:
                broken += truth(everyone[everyone >= curve.floors[cut]]).mean() > 0.05
                break
    assert broken / runs <= 0.05 + math.sqrt(0.05 * 0.95 / runs)
