"""One offline HTML page on a gate's traffic over time."""

from itertools import islice

import numpy as np

from judgevet.files import PathLike
from judgevet.tuning.monitoring import Monitoring
from judgevet.tuning.report import write_page
from judgevet.tuning.shifts import Event, events_in
from judgevet.tuning.traffic import ANSWER, CERTAINTY, FIRST_TIER, OUTCOME, UNABLE

_POINTS, _LEAST_ROWS = 60, 50
_MOST_CHARTS = 8


def write_monitor_report(path: PathLike, monitoring: Monitoring) -> None:
    """Write to `path` what `monitoring` found, with a chart of each thing that moved and of the outcomes."""
    from judgevet.tuning import charts

    traffic, moved = monitoring.traffic, {shift.aspect: shift.what for shift in monitoring.shifts}

    def chart(event: Event) -> tuple[str, bool, str]:
        parts = np.array_split(np.arange(len(event.rows)), np.clip(len(event.rows) // _LEAST_ROWS, 1, _POINTS))
        points = [(int(event.rows[part[-1]]) + 1, float(event.holds[part].mean())) for part in parts]
        usual, is_moved = event.count / event.total if event.total else None, event.what in moved.values()
        return event.what, is_moved, charts.over_time(points, usual, monitoring.times, is_moved=is_moved)

    def is_shown(event: Event) -> bool:
        if event.aspect.startswith((ANSWER, CERTAINTY)):
            return moved.get(event.aspect, "under 80%") in event.what
        return True

    aspects = dict.fromkeys([*moved, OUTCOME, FIRST_TIER, UNABLE, *traffic.aspects()])
    events = (event for aspect in aspects for event in events_in(traffic, monitoring.reference or {}, aspect))
    shown = list(map(chart, islice(filter(is_shown, events), _MOST_CHARTS)))
    write_page(path, "monitor.html", sentences=monitoring.sentences(), status=monitoring.status, charts=shown)
