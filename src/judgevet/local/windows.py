"""Long states are read in overlapping windows. The user says whether any window or all must say yes."""

from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, cast
from urllib.parse import quote, unquote

from judgevet.errors import ConfigurationError, ErrorKind, ProviderRequestError

if TYPE_CHECKING:
    from numpy.typing import NDArray

Rule = Literal["any", "all"]
Windows = Rule | Mapping[str, Rule] | None

_CLEAR_GAP = 0.3
_FEW_LABELS = 4


def split_windows[Cut: list[Any] | NDArray[Any]](tokens: Cut, size: int) -> list[Cut]:
    """The fewest evenly spaced windows of `size` that cover the tokens, each sharing a sixth or more with the next."""
    if len(tokens) <= size:
        return [tokens]
    steps = -(-(len(tokens) - size) // (size - size // 6))
    starts = (step * (len(tokens) - size) // steps for step in range(steps + 1))
    return [cast(Cut, tokens[start : start + size]) for start in starts]


def word_windows(text: str, words: int) -> list[str]:
    """The parts that a trained model judges one by one, under a rule."""
    return [" ".join(window) for window in split_windows(text.split(), words)]


def rule_for(windows: Windows, name: str) -> Rule | None:
    return windows.get(name) if isinstance(windows, Mapping) else windows


def settle(name: str, chances: Sequence[float], rule: Rule | None) -> float:
    """One probability of yes from those of the windows."""
    low, high = min(chances), max(chances)
    if rule is not None:
        return high if rule == "any" else low
    if low < 0.5 < high and high - low >= _CLEAR_GAP:
        raise ProviderRequestError(
            f"question {name!r}: the state was read in {len(chances)} windows, whose answers run from {low:.2f} to "
            f"{high:.2f}. Give `windows` any if a yes in one part is a yes, or `windows` all if every part must say "
            "yes. It can also be set for each question.",
            kind=ErrorKind.WINDOWS_DISAGREE,
        )
    # The least certain window claims no more than `any` or `all` would.
    return min(chances, key=lambda chance: abs(chance - 0.5))


def settle_levels(windows: Sequence[list[float]], rule: Rule | None) -> list[float] | None:
    """A Score's probabilities: the highest window's for "any", the lowest's for "all". None if they disagree."""
    if rule is None:
        return None if _disagree(windows) else _mean(windows)
    pick = max if rule == "any" else min
    return pick(windows, key=lambda shares: sum(level * share for level, share in enumerate(shares)))


def settle_labels(windows: Sequence[list[float]], rule: Rule | None, topics: Container[int]) -> list[float] | None:
    """A Choice's probabilities, or None if one window's finding would be lost among the others.

    A long text touches many of a list of topics, and the mean picks the main one. But one insult must not be outvoted
    by "clean". So disagreement counts among few labels, under a rule, or if the winner is none of the `topics`.
    """
    mean = _mean(windows)
    one_part_counts = len(mean) <= _FEW_LABELS or rule is not None or mean.index(max(mean)) not in topics
    return None if one_part_counts and _disagree(windows) else mean


def _disagree(windows: Sequence[list[float]]) -> bool:
    """Whether some window clearly prefers another outcome to the one that wins overall."""
    mean = _mean(windows)
    winner = mean.index(max(mean))
    return any(max(shares) - shares[winner] >= _CLEAR_GAP for shares in windows)


def _mean(windows: Sequence[list[float]]) -> list[float]:
    return windows[0] if len(windows) == 1 else [sum(column) / len(windows) for column in zip(*windows, strict=True)]


def spell(windows: Windows) -> str:
    """The setting as the end of a model id, since it changes answers: "+any", or "+leak=any+polite=all"."""
    rules = windows if isinstance(windows, Mapping) else {} if windows is None else {"": windows}
    if any(rule not in ("any", "all") or not isinstance(name, str) for name, rule in rules.items()):
        raise ConfigurationError('windows must be "any", "all", or a mapping from question ids to one of those')
    return "".join(f"+{quote(name, safe='')}={rule}" if name else f"+{rule}" for name, rule in sorted(rules.items()))


def parse(spelling: str) -> Windows:
    rules = {unquote(name): rule for name, _, rule in (part.rpartition("=") for part in spelling.split("+")[1:])}
    return cast("Windows", rules.get("", rules or None))
