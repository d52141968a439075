"""How unlike its examples a text may be before a model cannot tell."""

from collections.abc import Callable, Sequence

import numpy as np

from judgevet.local.embedding import Embedder
from judgevet.local.engine.runtime import Floats
from judgevet.local.prose import prose
from judgevet.local.texts import Integers, Texts
from judgevet.local.trained.encoded import Encoded
from judgevet.local.trained.heads import FADE, LEAST_TRUST, familiarity
from judgevet.local.trained.manifest import Features
from judgevet.local.training.lessons import Lesson
from judgevet.local.training.search import SEARCH_ROWS
from judgevet.local.training.strangers import STRANGERS
from judgevet.state import State

# Of the examples, each set against the others, at most these shares would fade and would get "cannot tell".
_FADING_SHARE, _UNFAMILIAR_SHARE = 0.1, 0.025
# Where no stranger comes near, the second share may fall to this, as long as that is still some rows.
_LEAST_SHARE, _LEAST_ROWS = 0.005, 5
_CLEAR_OF_STRANGERS = 0.02
_SURELY_FAMILIAR = 0.65
_UNFAMILIAR_PICTURES, _PICTURE_LEEWAY = 0.01, (0.6, 3)
_UNRELATED_PICTURES = 0.2  # the least distance between pictures of different things


def encoded_strangers(features: Features, embedder: Embedder) -> Encoded:
    keys = [key for field in features.fields if field.prose for key in field.keys]
    states: Sequence[State] = [dict.fromkeys(keys, text) for text in STRANGERS] if keys else STRANGERS
    return Encoded(features, Texts(list(map(prose, states)), states), embedder)


def familiar_text(lesson: Lesson, encoded: Encoded, examples: Sequence[Floats], strangers: Encoded | None) -> float:
    """The likeness below which answers start to fade. A model with no text has no strangers."""
    if strangers is None:
        return 0.0
    least_share = min(_UNFAMILIAR_SHARE, max(_LEAST_SHARE, _LEAST_ROWS / lesson.labelled))
    shares = [least_share, _UNFAMILIAR_SHARE, _FADING_SHARE]
    lowest, highest, fading = np.quantile(_own(lesson, encoded, examples, encoded.of_text), shares).tolist()
    nearest_stranger = float(familiarity(strangers.of_text(strangers.likeness(examples))).max())
    unfamiliar = min(highest, max(lowest, nearest_stranger + _CLEAR_OF_STRANGERS))
    return float(max(-1.0, min(fading, unfamiliar + FADE * (1 - LEAST_TRUST), _SURELY_FAMILIAR)))


def familiar_picture(lesson: Lesson, encoded: Encoded, examples: Sequence[Floats]) -> list[float]:
    """Where the examples are much alike, pictures of other things lie far off, and the limit can be generous."""
    if not (pictures := encoded.features.pictures):
        return []
    own = _own(lesson, encoded, examples, encoded.of_pictures)
    low, usual = np.quantile(own[own < 1] if (own < 1).any() else own, [_UNFAMILIAR_PICTURES, 0.5]).tolist()
    nearest_stranger = 1 - pictures.sharpness[0] * _UNRELATED_PICTURES
    highest, lowest = (low - leeway * (usual - low) for leeway in _PICTURE_LEEWAY)
    return [max(lowest, min(highest, nearest_stranger)) + FADE * (1 - LEAST_TRUST)]


def _own(
    lesson: Lesson, encoded: Encoded, examples: Sequence[Floats], kind: Callable[[list[Floats], Integers], Floats]
) -> Floats:
    """Each example's familiarity among those of other families."""
    known = []
    for part in np.array_split(np.arange(min(lesson.labelled, SEARCH_ROWS)), 8):
        likeness = kind(encoded.likeness(examples, lesson.rows[part]), lesson.rows[part])
        likeness[lesson.families[part, None] == lesson.families] = -1
        known.append(familiarity(likeness))
    return np.concatenate(known)
