"""Which labelled rows are trained on, and which are held out. Near copies and translations stay on one side."""

from collections.abc import Iterable
from itertools import chain

from judgevet.datasets.rows import Row
from judgevet.documents import lot
from judgevet.near_copies import boilerplate_of, families_of, picture_copies, sketches_of


class Split:
    """`trained` is in random order, with each row's family in `families`; `held_out` is in the input's order.

    A family's lot does not depend on the other rows, so with more labels nearly all the rows keep their side. Training
    and tuning again then add to one sample, and do not try their luck on another. `kin` are pairs of fingerprints that
    belong together though their words differ.
    """

    def __init__(self, rows: list[Row], holdout: float, seed: int, kin: Iterable[tuple[str, str]] = ()) -> None:
        items = [row.item for row in rows]
        self.boilerplate = boilerplate_of(items, len(items))
        sketches = sketches_of(items, self.boilerplate)
        self.copies = families_of(sketches, chain(kin, picture_copies(items, sketches)))
        family_by_row = [self.copies.get(item.fingerprint, item.fingerprint) for item in items]
        lots = {family: lot(seed, family) for family in family_by_row}
        aside = set(sorted(lots, key=lots.__getitem__)[: min(round(holdout * len(lots)), len(lots) - 1)])
        trained = [index for index, family in enumerate(family_by_row) if family not in aside]
        trained.sort(key=lambda index: lots[family_by_row[index]])
        self.trained = [rows[index] for index in trained]
        self.families = [family_by_row[index] for index in trained]
        self.sketches = {row.item.fingerprint: sketches[row.item.fingerprint] for row in self.trained}
        self.held_out = [row for row, family in zip(rows, family_by_row, strict=True) if family in aside]
        self.near_copies = len(self.copies) - len(set(self.copies.values()))
