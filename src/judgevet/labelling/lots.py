"""Which rows are reserved for checking.

Teaching takes the hardest rows first, so what it leaves is easier than the traffic. Each row therefore has a lot, a
random place on a circle that its content fixes. The rows on one arc are reserved: the model does not learn from them,
and a check takes them in order. When a check ends, the arc moves on past its rows.

Only the lot decides. A row that has a label already, or that has taught an earlier model, is reserved like any other,
and so is a row that came later. Otherwise a check would lack just those kinds of row.

In the store, `lot` is measured from the arc's start. One of 1 or more marks a row that is no sample of the traffic.
"""

from collections.abc import Sequence

from judgevet.labelling.store import Store

_RESERVED_SHARE = 0.4


def draw_lots(store: Store, at_random: Sequence[str], picked: int) -> None:
    """The rows `at_random` may check. So many others were `picked` for review, as in the file that a gate keeps."""
    start, eligible = store.get("arc_start", float) or 0, set(at_random)
    # Picked rows teach, so each lets two more of the others check. Of kept rows that is usually all, and the arc is
    # then the whole circle. Those that were checked before make way for the newer traffic.
    store.put("arc", _RESERVED_SHARE + 2 * picked / max(1, len(at_random)))
    if picked:
        eligible -= store.get("checked", set[str]) or set()
    keys = [key for (key,) in store.db.execute("SELECT key FROM rows")]
    lots = (((int(key[10:20], 16) / 16**10 - start) % 1 + (key not in eligible), key) for key in keys)
    store.db.executemany("UPDATE rows SET lot = ? WHERE key = ?", lots)
    _reserve(store)
    if store.get("round", dict) is None:
        store.db.execute("DELETE FROM queue WHERE key IN (SELECT key FROM rows WHERE reserved)")
    else:  # a check keeps its rows until it ends
        store.db.execute("UPDATE rows SET reserved = 1 WHERE key IN (SELECT key FROM queue)")


def move_on(store: Store, checked: Sequence[str]) -> None:
    """The rows that were `checked` teach from now on."""
    lots = dict(store.db.execute("SELECT key, lot FROM rows WHERE lot < 1"))
    step = max((lots[key] + 1e-12 for key in checked if key in lots), default=0)
    store.put("arc_start", ((store.get("arc_start", float) or 0) + step) % 1)
    store.put("checked", (store.get("checked", set[str]) or set()).union(checked))
    store.db.execute("UPDATE rows SET lot = lot - ?1 + (lot < ?1) WHERE lot < 1", (step,))
    store.db.executemany("UPDATE rows SET lot = lot + 1 WHERE key = ? AND lot < 1", ((key,) for key in checked))
    _reserve(store)


def _reserve(store: Store) -> None:
    store.db.execute("UPDATE rows SET reserved = lot < min(1, ?)", (store.get("arc", float),))
