"""The reports' charts, as SVG. They hold no text of the user's: the page's own legend names the rules."""

import logging
import re
from io import StringIO

import numpy as np

from judgevet.records.summary import Scores
from judgevet.tuning.bound import Curve

# Matplotlib talks about its font cache on stderr, which a command that prints JSON promises to leave empty.
logging.getLogger("matplotlib").setLevel(logging.ERROR)

from matplotlib.axes import Axes  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402
from matplotlib.ticker import PercentFormatter  # noqa: E402

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_BINS = 10
_LEAST_IN_A_BIN = 5


def error_curve(curve: Curve, scores: Scores, target: float | None) -> str:
    axes = _axes("Rows that pass", "Wrong, of those that pass")
    kept = curve.kept[0]
    errors = curve.wrong[0] / kept
    axes.plot(kept / scores.rows, errors, color=COLOURS[0], label="every floor, strict to loose")
    error = scores.error.value
    if error is not None:
        low, high = scores.error.interval
        reach = [[max(0, error - low)], [max(0, high - error)]]
        axes.errorbar(
            [scores.error.total / scores.rows], [error], reach, fmt="o", color=COLOURS[1], label="this policy"
        )
    if target is not None:
        axes.axhline(target, color="#555555", linestyle="--", linewidth=1, label="the bound")
    # Room for what is near the decision; a few early mistakes must not flatten the rest.
    top = max(2 * (target or 0), 1.1 * scores.error.interval[1] if error is not None else 0, min(1.1 * errors[-1], 0.3))
    axes.set_ylim(-0.02 * top, min(1.02, max(top, 0.02)))
    axes.legend(frameon=False, loc="upper left")
    return _svg(axes)


def over_time(points: list[tuple[int, float]], usual: float | None, times: dict[int, str], *, is_moved: bool) -> str:
    """`points` are rows so far, with a share. `times` are those of some rows."""
    axes = _axes("Rows so far", "Share")
    rows, shares = zip(*points, strict=True)
    axes.plot(rows, shares, ".-", color=COLOURS[1] if is_moved else COLOURS[0])
    if usual is not None:
        axes.axhline(usual, color="#555555", linestyle="--", linewidth=1)
    low, high = min(*shares, usual or 1), max(*shares, usual or 0)
    axes.set(xlim=(0, 1.02 * rows[-1]), ylim=(max(-0.005, low - 0.08), min(1.005, high + 0.08)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    if times:
        ticks = list(times)[:: -(-len(times) // 4)]
        axes.set_xticks(ticks, [re.sub(r"[^\d:-]", "\n", times[row][:19]) for row in ticks])
        axes.set_xlabel("Rows in order, by their time in UTC")
    return _svg(axes)


def reliability(forecasts: list[list[tuple[float, bool]]]) -> str:
    axes = _axes("Probability that the model gave", "How often it came true")
    axes.plot([0, 1], [0, 1], color="#555555", linestyle="--", linewidth=1)
    for position, pairs in enumerate(forecasts):
        given, came_true = np.array(pairs, dtype=float).reshape(-1, 2).T
        bins = np.minimum(given * _BINS, _BINS - 1).astype(int)
        rows = np.bincount(bins, minlength=_BINS)
        shown = rows >= min(_LEAST_IN_A_BIN, max(1, int(rows.max())))
        x, y = (np.bincount(bins, values, _BINS)[shown] / rows[shown] for values in (given, came_true))
        colour = COLOURS[position % len(COLOURS)]
        axes.plot(x, y, color=colour, linewidth=1)
        axes.scatter(x, y, 12 + 120 * np.sqrt(rows[shown] / max(1, int(rows.sum()))), colour)
    axes.set_ylim(-0.04, 1.04)
    return _svg(axes)


def _axes(across: str, up: str) -> Axes:
    axes = Figure(figsize=(4.6, 3.4), layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up, xlim=(-0.02, 1.04))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#eeeeee")
    axes.set_axisbelow(True)
    return axes


def _svg(axes: Axes) -> str:
    figure, text = axes.get_figure(root=True), StringIO()
    assert figure is not None
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]
