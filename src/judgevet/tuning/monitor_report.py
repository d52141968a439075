"""One offline HTML page on a gate's traffic over time."""

import numpy as np

from judgevet.files import PathLike
from judgevet.tuning.monitoring import Monitoring
from judgevet.tuning.report import write_page
from judgevet.tuning.shifts import Event, events_of, share_in
from judgevet.tuning.traffic import ANSWER, CERTAINTY, OUTCOME, UNABLE

_POINTS, _LEAST_ROWS = 60, 50
_MOST_CHARTS = 8


def write_monitor_report(path: PathLike, monitoring: Monitoring) -> None:
    """Write to `path` what `monitoring` found, with a chart of each thing that moved and of the outcomes."""
    from judgevet.tuning import charts

    traffic, moved = monitoring.traffic, [shift.what for shift in monitoring.shifts]
    reference = monitoring.reference or {OUTCOME: {}, UNABLE: {}}

    def is_shown(event: Event) -> bool:
        return not event.aspect.startswith((ANSWER, CERTAINTY)) or "under 80%" in event.what

    events = [event for event in events_of(reference, traffic) if event.what in moved or is_shown(event)]
    shown = []
    for event in sorted(events, key=lambda event: event.what not in moved)[:_MOST_CHARTS]:
        present, holds = traffic.flags(event)
        rows = np.flatnonzero(present)
        if len(rows):
            parts = np.array_split(rows, np.clip(len(rows) // _LEAST_ROWS, 1, _POINTS))
            count, total = share_in(reference, event)
            points = [(int(part[-1]) + 1, float(holds[part].mean())) for part in parts]
            chart = charts.over_time(
                points, count / total if total else None, monitoring.times, is_moved=event.what in moved
            )
            shown.append((event.what, event.what in moved, chart))
    write_page(path, "monitor.html", sentences=monitoring.sentences(), status=monitoring.status, charts=shown)
