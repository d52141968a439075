"""Finding states that are near copies of each other, in time linear in their length.

A copy proves nothing new, and a model that learnt one copy knows the answer to the others. Two states are near copies
if their letters and digits are the same, or if most of their word pairs are: "Re: " in front of a message, or a form
letter with another name in it. Wording that a large share of all the states has, such as a mail footer or the keys of
an object, says nothing about copying and is not compared.
"""

import re
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from itertools import chain, combinations
from typing import NamedTuple
from zlib import crc32

from judgevet.items import Item
from judgevet.state import State

SKETCH_SIZE = 64
# Each takes over a kilobyte while copies are looked for.
MOST_STATES = 100_000

# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, so there each character stands for a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ASCII_WORDS = bytes(ord(chr(code).lower() if code < 128 and chr(code).isalnum() else " ") for code in range(256))
_BOILERPLATE_SAMPLE, _BOILERPLATE_SHARE, _BOILERPLATE_STATES = 300, 1 / 3, 20
_LOOKUP_PAIRS, _FILED_UNDER_A_KEY, _COMPARED = 6, 8, 8


class Sketch(NamedTuple):
    """A hash of a state's letters and digits, and the lowest hashes of its word pairs: a random sample of them."""

    letters: int
    pairs: Sequence[int]


def boilerplate_of(items: Iterable[Item], count: int) -> frozenset[int]:
    """The word pairs that are too common to tell anything, among these `count` items."""
    distinct: set[int] = set()
    counts: Counter[int] = Counter()
    for item in items:
        # A fingerprint is a random number, so this draws the same few hundred states in any order.
        if int(item.fingerprint[:8], 16) * count < _BOILERPLATE_SAMPLE * 16**8:
            words = _words(item.state)
            if (text := hash(tuple(words))) not in distinct:
                distinct.add(text)
                counts.update(_pair_hashes(words))
    least = max(_BOILERPLATE_STATES, _BOILERPLATE_SHARE * len(distinct))
    return frozenset(pair for pair, states_with_it in counts.items() if states_with_it > least)


def sketches_of(items: Iterable[Item], boilerplate: frozenset[int]) -> dict[str, Sketch]:
    """By the items' fingerprints."""
    sketches: dict[str, Sketch] = {}
    for item in items:
        if len(sketches) == MOST_STATES:
            break
        if item.fingerprint not in sketches:
            # Beside pictures, text says little of copying: every row may have the same.
            sketches[item.fingerprint] = sketch_of(item.fingerprint if item.photos else item.state, boilerplate)
    return sketches


def picture_copies(items: Iterable[Item], among: Container[str]) -> Iterator[tuple[str, str]]:
    """Pairs of these fingerprints whose items share a picture, though it be saved again or at another size."""
    looks = list(
        {(item.fingerprint, photo.look): 0 for item in items for photo in item.photos if item.fingerprint in among}
    )
    if looks:
        from judgevet.pictures import copies

        yield from ((looks[one][0], looks[other][0]) for one, other in copies([look for _, look in looks]))


def sketch_of(state: State, boilerplate: frozenset[int]) -> Sketch:
    words = _words(state)
    letters = b"".join(words) or str(state).strip().encode()
    pairs = sorted(_pair_hashes(words) - boilerplate)[:SKETCH_SIZE]
    return Sketch(int.from_bytes(blake2b(letters, digest_size=7).digest()), array("I", pairs))


class CopyIndex:
    """Sketches, filed so that a new one is compared with a handful of the others and never with all."""

    def __init__(self, sketches: Iterable[Sketch] = ()) -> None:
        self.positions: dict[int, tuple[int, ...]] = {}
        self._sketches: list[Sketch] = []
        for sketch in sketches:
            self.add(sketch)

    def add(self, sketch: Sketch) -> list[int]:
        """Returns the positions of near copies among the earlier sketches."""
        keys = lookup_keys(sketch)
        filed = [self.positions.get(key, ()) for key in keys]
        position = (len(self._sketches),)
        self._sketches.append(sketch)
        for key, held in zip(keys, filed, strict=True):
            if len(held) < _FILED_UNDER_A_KEY:
                self.positions[key] = held + position
        return copies_among(sketch, filed, self._sketches.__getitem__)


def copies_among(sketch: Sketch, filed: Sequence[Sequence[int]], sketch_at: Callable[[int], Sketch]) -> list[int]:
    """Some near copies, and nearly always one if there are any. `filed` has the positions under each lookup key."""
    if not any(filed):
        return []
    same_letters = filed[0]
    most_shared_keys = dict(Counter(chain.from_iterable(filed)).most_common(_COMPARED))
    return [position for position in {*same_letters, *most_shared_keys} if _are_alike(sketch, sketch_at(position))]


def families_of(sketches: Mapping[str, Sketch], kin: Iterable[tuple[str, str]] = ()) -> dict[str, str]:
    """For each state that has near copies, the lowest fingerprint among it, its copies and their copies.

    `kin` are pairs of fingerprints that count as copies too.
    """
    names = sorted(sketches)
    index = CopyIndex()
    parents = list(range(len(names)))

    def root(position: int) -> int:
        while parents[position] != position:
            parents[position] = parents[parents[position]]
            position = parents[position]
        return position

    copies = ((position, copy) for position, name in enumerate(names) for copy in index.add(sketches[name]))
    for pair in chain(copies, ((bisect_left(names, one), bisect_left(names, other)) for one, other in kin)):
        lower, higher = sorted(map(root, pair))
        parents[higher] = lower
    roots = list(map(root, range(len(names))))
    sizes = Counter(roots)
    return {name: names[first] for name, first in zip(names, roots, strict=True) if sizes[first] > 1}


def _words(state: State) -> list[bytes]:
    text = state if isinstance(state, str) else " ".join(_texts(state))
    if text.isascii():  # the same words as below, several times sooner
        return text.encode().translate(_ASCII_WORDS).split()
    return [word.encode() for word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold())]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(member)
    else:
        yield str(value)


def _pair_hashes(words: list[bytes]) -> set[int]:
    """The last word is paired with the end, so that a text of one word has a pair too."""
    return set(map(crc32, [*words[1:], b"."], map(crc32, words), strict=False))


def lookup_keys(sketch: Sketch) -> list[int]:
    """One word pair is often common. Two of them together are rare, and near copies still share some such couple."""
    couples = combinations(sketch.pairs[:_LOOKUP_PAIRS], 2)
    return [sketch.letters, *(first << 32 | second for first, second in couples)]


def _are_alike(one: Sketch, other: Sketch) -> bool:
    if one.letters == other.letters:
        return True
    # A full sketch says nothing about hashes above its last, so both are compared up to there.
    known_up_to = min((pairs[-1] for pairs in (one.pairs, other.pairs) if len(pairs) == SKETCH_SIZE), default=1 << 32)
    shorter, longer = sorted((pairs[: bisect_right(pairs, known_up_to)] for pairs in (one.pairs, other.pairs)), key=len)
    shared = len(set(shorter).intersection(longer))
    has_an_addition = shared >= 0.8 * len(shorter) and shared >= 0.4 * len(longer)
    # Short texts share half of their wording by chance, as in "how do I change my PIN" and "how do I change my name".
    is_a_form_letter = shared >= 10 and shared >= 0.55 * len(longer)
    return has_an_addition or is_a_form_letter
