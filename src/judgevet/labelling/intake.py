"""The input's rows into the store.

Teaching takes the hardest rows first, so what it leaves is easier than the traffic. The rows for checking are therefore
reserved by lot, and the model never learns from them. Only the lot decides: a row that has a label already, or that an
earlier input had for teaching, is reserved like any other, or the check would lack just those kinds of row. Rows that
come only as picked for review, as in the file that a gate keeps, are no sample of the traffic, and always teach.
"""

from collections import Counter

from judgevet.datasets.checking import checked_rows
from judgevet.datasets.rows import AnyRows, Row
from judgevet.documents import encode
from judgevet.errors import InputError
from judgevet.labelling.state import Goal, Round
from judgevet.labelling.store import Store

_RESERVED_SHARE = 0.4
# More unlabelled rows than this add little, so a random draw of them is kept.
_MOST_ROWS, _MOST_PICTURES = 10_000, 2500
_MOST_UNREADABLE = 0.1


def take_in(store: Store, rows: AnyRows) -> list[str]:
    """Returns notes for the person."""
    distinct: dict[str, Row] = {}
    copies: Counter[str] = Counter()  # among the rows that were not picked
    errors, total = [], 0
    for total, row in enumerate(checked_rows(rows, store.questions), 1):  # noqa: B007
        if row.error is not None:
            errors.append(row.error)
            continue
        copies[key := row.item.fingerprint] += not row.selection
        row.columns = None
        if key not in distinct or (row.expected and not distinct[key].expected):
            distinct[key] = row
    if not distinct or len(errors) > _MOST_UNREADABLE * total:
        raise InputError(f"{errors[0]} ({len(errors):,} rows fail)" if errors else "the input has no rows")
    labelled = {key: labels for key, row in distinct.items() if (labels := _labels_of(row, store))}
    drawn = sorted(distinct)[: _MOST_PICTURES if any(row.item.photos for row in distinct.values()) else _MOST_ROWS]
    with store.changing():
        answered = {key for (key,) in store.db.execute("SELECT DISTINCT key FROM answers")}
        queued = {key for key, _ in store.queue(waiting=False)}
        kept = {*drawn, *labelled} | (distinct.keys() & (answered | queued))
        new = kept - {key for (key,) in store.db.execute("SELECT key FROM rows")}
        is_checking = store.get("round", Round) is not None
        reserved = (_reserved_among(drawn, copies) - store.spent()) | (queued if is_checking else set())
        store.db.execute("UPDATE rows SET copies = 0, reserved = 0")
        store.db.executemany(
            """INSERT INTO rows VALUES (?, ?, ?, ?, ?, 0, ?) ON CONFLICT DO UPDATE
            SET id = excluded.id, images = excluded.images, copies = excluded.copies""",
            (_entry(key, distinct[key], max(1, copies[key])) for key in kept),
        )
        store.db.executemany("UPDATE rows SET reserved = 1 WHERE key = ?", ((key,) for key in reserved))
        _forget_departed(store)
        if not is_checking:
            store.db.execute("DELETE FROM queue WHERE key IN (SELECT key FROM rows WHERE reserved)")
        _add_labels(store, labelled)
        has_run_out = store.get("finished", Goal) is None and not store.queue(1)
        if is_checking and (len(new) > len(kept) / 2 or (has_run_out and new & reserved)):
            store.put("wish", "teach")  # the check is of other rows than these
    return [f"Rows left out: {len(errors):,}. The first is {errors[0]}."] if errors else []


def _reserved_among(drawn: list[str], copies: Counter[str]) -> set[str]:
    """Picked rows teach, so each lets two more of the others check. Of a gate's kept rows, that is usually all."""
    at_random = [key for key in drawn if copies[key]]
    share = _RESERVED_SHARE + 2 * (len(drawn) - len(at_random)) / max(1, len(at_random))
    return {key for key in at_random if _lot(key, 1) < share}


def _lot(key: str, part: int) -> float:
    """A fingerprint is a random number. Its start decides whether a row is kept, and two later parts the rest."""
    return int(key[10 * part : 10 * part + 10], 16) / 16**10


def _labels_of(row: Row, store: Store) -> dict[str, object]:
    return {name: label for name, label in row.expected.items() if name in store.questions} if row.expected else {}


def _entry(key: str, row: Row, copies: int) -> tuple[object, ...]:
    images = encode([photo.path for photo in row.item.photos]).decode()
    return key, row.id, encode(row.state).decode(), images, copies, _lot(key, 2)


def _forget_departed(store: Store) -> None:
    """A labelled row that has left the input still teaches. Its id may now be another row's, so it gets its key."""
    store.db.execute("DELETE FROM rows WHERE copies = 0 AND key NOT IN (SELECT key FROM answers)")
    store.db.execute("DELETE FROM queue WHERE key NOT IN (SELECT key FROM rows)")
    store.db.execute("UPDATE rows SET id = key WHERE copies = 0")


def _add_labels(store: Store, labelled: dict[str, dict[str, object]]) -> None:
    """A correction on the page stands until the input's own label changes."""
    known = dict(store.db.execute("SELECT key, labels FROM answers WHERE from_input ORDER BY number"))
    for key, labels in labelled.items():
        if known.get(key) != encode(labels).decode():
            store.add_answer(key, labels, from_input=True)  # type: ignore[arg-type]
