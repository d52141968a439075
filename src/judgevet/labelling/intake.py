"""The input's rows into the store."""

from collections import Counter

from msgspec.structs import replace

from judgevet.datasets.checking import checked_rows
from judgevet.datasets.rows import AnyRows, Row
from judgevet.documents import encode
from judgevet.errors import InputError
from judgevet.labelling.lots import draw_lots
from judgevet.labelling.state import Round
from judgevet.labelling.store import Store

# More unlabelled rows than this add little, so a random draw of them is kept.
_MOST_ROWS, _MOST_PICTURES = 10_000, 2500
_MOST_UNREADABLE = 0.1
# A finished check is outdated by the first. One under way bears more, since a live gate goes on adding to its file.
_SLIGHT_CHANGE, _LARGE_CHANGE = 0.02, 0.2


def take_in(store: Store, rows: AnyRows) -> list[str]:
    """Returns notes for the person."""
    distinct, copies, errors = _read(rows, store)
    labelled = {key: labels for key, row in distinct.items() if (labels := _labels_of(row, store))}
    # A fingerprint is a random number, so the lowest are a random draw.
    drawn = sorted(distinct)[: _MOST_PICTURES if any(row.item.photos for row in distinct.values()) else _MOST_ROWS]
    with store.changing():
        answered = {key for (key,) in store.db.execute("SELECT DISTINCT key FROM answers")}
        queued = {key for key, _ in store.queue(waiting=False)}
        kept = {*drawn, *labelled} | (distinct.keys() & (answered | queued))
        changed = kept ^ {key for (key,) in store.db.execute("SELECT key FROM rows WHERE copies")}
        store.db.execute("UPDATE rows SET copies = 0")
        store.db.executemany(
            """INSERT INTO rows VALUES (?, ?, ?, ?, ?, 0, 0) ON CONFLICT DO UPDATE
            SET id = excluded.id, images = excluded.images, copies = excluded.copies""",
            (_entry(key, distinct[key], max(1, copies[key])) for key in kept),
        )
        _forget_departed(store)
        at_random = [key for key in drawn if copies[key]]
        draw_lots(store, at_random, picked=len(drawn) - len(at_random))
        _add_labels(store, labelled)
        notes = _follow_the_input(store, len(changed), len(kept))
    return [*notes, f"Rows left out: {len(errors):,}. The first is {errors[0]}."] if errors else notes


def _read(rows: AnyRows, store: Store) -> tuple[dict[str, Row], Counter[str], list[str]]:
    """The distinct rows; how often each comes, not counting where it was picked for its outcome; and the errors."""
    distinct: dict[str, Row] = {}
    copies: Counter[str] = Counter()
    errors, total = [], 0
    for row in checked_rows(rows, store.questions):
        total += 1
        if row.error is not None:
            errors.append(row.error)
            continue
        copies[key := row.item.fingerprint] += not row.selection
        row.columns = None
        if key not in distinct or (row.expected and not distinct[key].expected):
            distinct[key] = row
    if not distinct or len(errors) > _MOST_UNREADABLE * total:
        raise InputError(f"{errors[0]} ({len(errors):,} rows fail)" if errors else "the input has no rows")
    return distinct, copies, errors


def _follow_the_input(store: Store, changed: int, rows: int) -> list[str]:
    """A check speaks for the input that it began on. So it starts anew once that has changed by more than a little."""
    if (checking := store.get("round", Round)) is None:
        return []
    has_run_out = changed and not checking.locked and not store.queue(1)
    changed += checking.changed_rows
    is_outdated = bool(has_run_out or changed > (_SLIGHT_CHANGE if checking.locked else _LARGE_CHANGE) * rows)
    store.put("round", replace(checking, changed_rows=changed, is_outdated=is_outdated or checking.is_outdated))
    news = f"{changed:,} rows have come or gone since the check began"
    if is_outdated:
        return [f"{news}, so it starts anew. Any gate stays as it is until then."]
    return [f"{news}. It does not speak for the new ones; to include them, go back to teach."] if changed else []


def _labels_of(row: Row, store: Store) -> dict[str, object]:
    return {name: label for name, label in row.expected.items() if name in store.questions} if row.expected else {}


def _entry(key: str, row: Row, copies: int) -> tuple[object, ...]:
    images = encode([photo.path for photo in row.item.photos]).decode()
    return key, row.id, encode(row.state).decode(), images, copies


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
