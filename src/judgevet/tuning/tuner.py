"""`tune`: read the sample, set a holdout aside, search, and count what the result does with the real evaluator."""

import math
import os
from collections.abc import Iterable, Iterator
from itertools import compress, cycle

import numpy as np
from msgspec.structs import replace

from judgevet.documents import lot
from judgevet.errors import InputError, UsageError
from judgevet.policy import Certificate, Policy, Rule, ValidatedPolicy, validate_policy
from judgevet.policy.certificate import Fingerprints, Reference, claims_fingerprint
from judgevet.policy.rules import require_one_sided
from judgevet.policy.validation import rules_fingerprint, wording_fingerprint
from judgevet.questions import AnyQuestions
from judgevet.records.format import Records
from judgevet.records.replaying import AnyPolicy, AnyRecords, as_records, replay_rows
from judgevet.records.scoring import ConfusionCell, RowResult
from judgevet.records.summary import Scores
from judgevet.tuning.bound import Flags
from judgevet.tuning.goals import Costs, Shortfall, Targets
from judgevet.tuning.ranking import Ranking
from judgevet.tuning.result import Tuning
from judgevet.tuning.sample import Sample, state_key
from judgevet.tuning.search import BoundedSearch, Rows, cheapest_rules
from judgevet.tuning.thresholds import Threshold, pass_threshold, review_threshold
from judgevet.tuning.traffic import Traffic, is_traffic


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
    """Tighten `policy` so that as many `records` pass as the bounds allow or, with `costs`, to the lowest cost.

    `max_error`, `max_miss` and `max_leak` are the bounds to certify together, with `confidence`. `holdout` is the share
    of rows that only give the reported figures, and `seed` decides which. `assume_random` declares the labelled rows a
    random sample. `questions` are needed only for records that do not come with theirs.
    """
    goal = goal_of(max_error, max_miss, max_leak, confidence, costs)
    if not 0 <= holdout < 1:
        raise UsageError("`holdout` must be a share from 0 to below 1")
    if isinstance(records, Iterable) and not isinstance(records, str | os.PathLike | Records):
        records = list(records)  # they are read twice
    saved = as_records(records, questions)
    given = policy.policy if isinstance(policy, ValidatedPolicy) else policy
    intent = replace(given, certificate=None) if isinstance(given, Policy) else given  # validation names other types
    loosest = validate_policy(intent, saved.questions)
    require_one_sided(loosest.rules)

    sample = Sample(assume_random)
    readings = _Readings(loosest, with_reviews=(goal.miss if isinstance(goal, Targets) else goal.review) is not None)
    for result in replay_rows(saved, loosest):
        labelled = sample.add(result)
        if labelled or result.unscored == "missing_label":
            readings.add(result, labelled)
    sample.require_sound()
    rows = readings.rows(sample, holdout, seed)
    holdout_keys = frozenset(compress(readings.states, np.array(readings.labelled) & ~rows.usable))

    found: list[Rule] | Shortfall
    if isinstance(goal, Targets):
        search = BoundedSearch(rows, loosest.rules, goal)
        found = search.certified_rules() or search.shortfall()
    else:
        found = cheapest_rules(rows, loosest.rules, goal)
    untuned = Tuning(goal, sample.model, None, None, Scores(), Scores(), holdout_keys, sample.left_out, sample.repeats)
    if isinstance(found, Shortfall):
        more = found.more_labels and _roughly(found.more_labels / (1 - holdout))
        return replace(untuned, shortfall=replace(found, more_labels=more))

    tuned = replace(intent, rules=found)
    behind_it = rows.tested if isinstance(goal, Targets) else rows.usable
    fitted, set_aside = Scores(), Scores()
    sides = dict.fromkeys(holdout_keys, set_aside) | dict.fromkeys(compress(readings.states, behind_it), fitted)
    reference = Traffic(filter(is_traffic, _scored_into(sides, saved, tuned))).reference()
    if isinstance(goal, Targets):
        tuned = replace(tuned, certificate=_certificate(tuned, goal, saved, sample, fitted, reference))
    return replace(untuned, policy=validate_policy(tuned, saved.questions), fitted=fitted, holdout=set_aside)


def goal_of(
    error: float | None, miss: float | None, leak: float | None, confidence: float, costs: Costs | None
) -> Targets | Costs:
    if costs is None and error is not None:
        return Targets(error, miss, leak, confidence)
    if costs is not None and (error, miss, leak) == (None, None, None):
        return costs
    raise UsageError("give either `max_error`, or `costs`")


class _Readings:
    """What the thresholds read on each row, kept as plain numbers so that the answers need not be."""

    def __init__(self, policy: ValidatedPolicy, *, with_reviews: bool) -> None:
        self.states: list[str] = []
        self.labelled: list[bool] = []
        self._rules = len(policy.rules)
        self._thresholds: list[Threshold] = [pass_threshold(bound) for bound in policy.validated_rules]
        if with_reviews:
            self._thresholds += [review_threshold(bound) for bound in policy.validated_rules]
        # "Cannot tell" passes under no setting, and is reviewed under every one.
        self._if_unable = [-math.inf] * self._rules + [each.surest for each in self._thresholds[self._rules :]]
        self._columns: list[list[float]] = [[] for _ in self._thresholds]
        self._cells: list[ConfusionCell] = []

    def add(self, result: RowResult, labelled: bool) -> None:
        self.states.append(state_key(result.record))
        self.labelled.append(labelled)
        readers = zip(self._thresholds, self._if_unable, self._columns, cycle(result.rule_results))
        for threshold, if_unable, column, each in readers:
            column.append(if_unable if each.answer.cannot_tell else threshold.read(each.answer))
        self._cells += [each.cell for each in result.rule_results]

    def rows(self, sample: Sample, holdout: float, seed: int) -> Rows:
        """A family's lot decides its side, so no label, no order of the file and no later row can move it."""
        labelled: Flags = np.array(self.labelled)
        lots, weights = np.zeros(len(labelled)), np.zeros((2, len(labelled)))
        lots[labelled] = [lot(seed, family) for family in sample.families]
        weights[:, labelled] = sample.weights
        usable = labelled & (lots < 1 - holdout)
        if not usable.any():
            raise InputError("the holdout leaves no row to tune on; label more rows")
        count = self._rules
        columns = [np.array(column, dtype=float) for column in self._columns]
        right = np.array([cell.right for cell in self._cells]).reshape(-1, count)
        deserved = np.array([bool(cell.deserved) for cell in self._cells]).reshape(-1, count)
        passing = Ranking(self._thresholds[:count], columns[:count]).level()
        reviewing = Ranking(self._thresholds[count:], columns[count:]) if columns[count:] else None
        return Rows(passing, reviewing, usable, right, np.all(deserved, axis=1), weights, lots / (1 - holdout))


def _scored_into(sides: dict[str, Scores], saved: Records, policy: Policy) -> Iterator[RowResult]:
    """Pass the results through, and count each labelled one with its side."""
    for result in replay_rows(saved, policy):
        if not result.unscored and (scores := sides.get(state_key(result.record))) is not None:
            scores.confusion[result.cell] += 1
        yield result


def _certificate(
    policy: Policy, targets: Targets, saved: Records, sample: Sample, scores: Scores, reference: Reference
) -> Certificate:
    counts = {
        "rows": scores.rows,
        "pass": scores.error.total,
        "wrong_pass": scores.error.count,
        "deserving": scores.miss.total,
        "wrong_fail": scores.miss.count,
        "bad": scores.leak.total,
    }
    fingerprints = Fingerprints(
        rules=rules_fingerprint(policy.rules),
        questions=wording_fingerprint(policy.rules, saved.questions),
        data=sample.fingerprint,
        lowest_states=sample.lowest_states,
        claims=claims_fingerprint(targets.confidence, targets.bounds, counts),
    )
    return Certificate(
        model=sample.model,
        provider=saved.source.provider,
        endpoint=saved.source.endpoint,
        settings=saved.source.settings,
        confidence=targets.confidence,
        bounds=targets.bounds,
        counts=counts,
        fingerprints=fingerprints,
        reference=reference or None,
    )


def _roughly(count: float) -> int:
    """Rounded up, to digits that the estimate can stand behind."""
    step = max(10, 10 ** int(math.log10(count)) // 2)
    return int(math.ceil(count / step) * step)
