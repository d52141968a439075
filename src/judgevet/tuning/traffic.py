"""What can be seen of traffic with no labels. A certificate keeps these counts, and `monitor` compares with them."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from judgevet.answers import ChoiceAnswer, NoulAnswer
from judgevet.policy.certificate import Reference
from judgevet.records.scoring import RowResult, RuleResult

OUTCOME, UNABLE, FIRST_TIER = "outcome", "cannot tell", "first tier"
ANSWER, CERTAINTY = "answer to ", "certainty about "
# A certainty goes by the highest of these that it reaches.
CERTAINTIES = (0.0, 0.6, 0.8, 0.95, 0.99)
_CERTAINTY_NAMES = [str(each) for each in CERTAINTIES]


def aspects_of(result: RowResult) -> Iterator[tuple[str, str]]:
    """Each aspect of a row that has a verdict, with its value."""
    yield OUTCOME, result.outcome
    yield UNABLE, "yes" if any(each.answer.cannot_tell for each in result.rule_results) else "no"
    for each in result.rule_results:
        if not each.answer.cannot_tell:
            answer, certainty = _answer_of(each)
            yield ANSWER + each.rule.name, answer
            if certainty is not None:
                yield CERTAINTY + each.rule.name, _CERTAINTY_NAMES[bisect_right(CERTAINTIES, certainty) - 1]


def cascade_aspects(first: str, outcome: str | None) -> Iterator[tuple[str, str]]:
    """`first` is the first tier's outcome. The cascade's own is not always known."""
    yield FIRST_TIER, "sends on" if first == "review" else "settles"
    if outcome is not None:
        yield OUTCOME, outcome


def reference_of(rows: Iterable[Iterable[tuple[str, str]]]) -> Reference:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for aspects in rows:
        for aspect, value in aspects:
            counts[aspect][value] += 1
    return {aspect: dict(sorted(values.items())) for aspect, values in counts.items()}


def is_traffic(result: RowResult) -> bool:
    """Training rows get surer answers than new ones, and rows that were picked by their outcome are no sample."""
    return result.error is None and not result.record.seen_in_training and result.record.selection is None


def _answer_of(each: RuleResult) -> tuple[str, float | None]:
    answer = each.answer
    if isinstance(answer, NoulAnswer):
        return "yes" if answer.noul > 0.5 else "no", max(answer.noul, 1 - answer.noul)
    certainty = max(answer.probabilities.values()) if answer.probabilities else answer.confidence
    return answer.choice if isinstance(answer, ChoiceAnswer) else f"level {round(answer.score)}", certainty
