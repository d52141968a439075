"""The input's rows into the store.

Teaching takes the hardest rows first, so what it leaves is easier than the traffic. The rows for checking are therefore
reserved by lot before anything else, and teaching never sees them. Where some rows were picked for review, as in
the file that a gate keeps, those teach and all the others are reserved.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from judgevet.datasets.checking import checked_rows
from judgevet.datasets.rows import AnyRows, Row
from judgevet.documents import encode
from judgevet.errors import InputError
from judgevet.labelling.state import Goal
from judgevet.labelling.store import Store

_RESERVED_SHARE = 0.4
# More unlabelled rows than this add little, so a random draw of them is kept.
_MOST_ROWS, _MOST_PICTURES = 10_000, 2500
_MOST_UNREADABLE = 0.1


def take_in(store: Store, rows: AnyRows) -> list[str]:
    """Returns notes for the person."""
    distinct: dict[str, Row] = {}
    copies: Counter[str] = Counter()
    errors = []
    for row in checked_rows(rows, store.questions):
        if row.error is not None:
            errors.append(row.error)
            continue
        copies[key := row.item.fingerprint] += 1
        row.columns = None
        if key not in distinct or (row.expected and not distinct[key].expected):
            distinct[key] = row
    if not distinct or len(errors) > _MOST_UNREADABLE * (copies.total() + len(errors)):
        raise InputError(f"{errors[0]} ({len(errors):,} rows fail)" if errors else "the input has no rows")
    labelled = {key: labels for key, row in distinct.items() if (labels := _labels_of(row, store))}
    most = _MOST_PICTURES if any(row.item.photos for row in distinct.values()) else _MOST_ROWS
    with store.changing():
        answered = {key for (key,) in store.db.execute("SELECT DISTINCT key FROM answers")}
        queued = {key for key, _ in store.queue(waiting=False)}
        kept = {*sorted(distinct)[:most], *labelled} | (distinct.keys() & (answered | queued))
        # Labels that came with some rows are no random sample. If every row has them, any draw of the rows is.
        taught = set(labelled) if len(labelled) < len(distinct) else set()
        picked = {key for key, row in distinct.items() if row.selection}
        known = {key for (key,) in store.db.execute("SELECT key FROM rows")}
        store.db.execute("UPDATE rows SET copies = 0")
        store.db.executemany(
            """INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
            SET id = excluded.id, images = excluded.images, copies = excluded.copies""",
            _entries(distinct, copies, kept, 1 if picked else _RESERVED_SHARE),
        )
        store.db.executemany(
            "UPDATE rows SET reserved = 0 WHERE key = ?", ((key,) for key in (taught - queued) | picked)
        )
        _forget_departed(store)
        _add_labels(store, labelled)
        if known and len(kept - known) > len(kept) / 2 and store.get("finished", Goal) is not None:
            store.put("wish", "teach")  # the certificate is for other rows than these
    return [f"Rows left out: {len(errors):,}. The first is {errors[0]}."] if errors else []


def _labels_of(row: Row, store: Store) -> dict[str, object]:
    return {name: label for name, label in row.expected.items() if name in store.questions} if row.expected else {}


def _entries(
    distinct: dict[str, Row], copies: Counter[str], keys: Iterable[str], reserved: float
) -> Iterator[tuple[object, ...]]:
    """A fingerprint is a random number. Its start decides whether a row is kept, and two later parts the rest."""
    for key in keys:
        row = distinct[key]
        side, lot = (int(key[at : at + 10], 16) / 16**10 for at in (10, 20))
        images = encode([photo.path for photo in row.item.photos]).decode()
        yield key, row.id, encode(row.state).decode(), images, copies[key], side < reserved, lot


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
