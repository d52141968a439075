"""Which members of object states are learnt from apart."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from judgevet.local.prose import prose
from judgevet.local.trained.encoded import members
from judgevet.local.trained.manifest import MOST_FIELDS, Field
from judgevet.state import State

_SAMPLE_ROWS = 2000
# A member that fewer of the states have cannot be learnt from alone.
_LEAST_SHARE = 0.05
_FEW_VALUES = 10
_PROSE_WORDS, _PROSE_BYTES = 2, 15


def fields_for(states: Sequence[State]) -> tuple[Field, ...]:
    """A field for each member that holds prose, the longest first, and one for all the names and numbers together."""
    sample = states[:_SAMPLE_ROWS]
    texts: defaultdict[str, list[str]] = defaultdict(list)
    for state in sample:
        for key, value in members(state) if isinstance(state, Mapping) else ():
            if value not in (None, "", [], {}):
                texts[key].append(prose(value))
    common = {key: each for key, each in texts.items() if len(each) >= _LEAST_SHARE * len(sample)}
    lengths = Counter({key: sum(map(len, each)) for key, each in common.items() if _is_prose(each)})
    fields = [Field((key,)) for key, _ in lengths.most_common(MOST_FIELDS - 1)]
    if fields and (short := sorted(common.keys() - lengths.keys())):
        fields.append(Field(tuple(short), prose=False))
    return tuple(fields) if len(fields) > 1 else (Field(),)


def _is_prose(texts: list[str]) -> bool:
    """Mostly of several words, and no short list of values. Bytes are counted where a language has no spaces."""
    wordy = sum(
        len(text.split()) >= _PROSE_WORDS or (not text.isascii() and len(text.encode()) >= _PROSE_BYTES)
        for text in texts
    )
    return wordy > len(texts) / 2 and len(set(texts)) > min(_FEW_VALUES, len(texts) / 2)
