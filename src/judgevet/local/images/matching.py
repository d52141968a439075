"""How well descriptions fit pictures, as calibrated log-odds.

SigLIP's own scores are higher for some pictures whatever the caption. So a description's *fit* is its score less the
picture's mean score for a few very general captions. benchmarks/images.py measures the constants.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgevet.local.embedding import unit
from judgevet.local.engine.runtime import Floats
from judgevet.local.engine.vision import caption_vectors
from judgevet.local.images.captions import Captions, Kind
from judgevet.local.zero_shot.formulas import Doubles

_SCALE = 112.67  # the model's own, from cosines to scores
_GENERAL = (
    "something",
    "an object",
    "a person",
    "an animal",
    "a place",
    "a surface",
    "a document",
    "food",
    "clothing",
    "a machine",
)
_WORDINGS = ("this is a photo of {}.", "a photo of {}.", "{}")
# A description that fits this well is as likely to be true as not. One below the second figure does not match at all.
EVEN_FIT, _LEAST_FIT = 4.2, 3.0
# That nothing fits is weak ground: the model overlooks small things, and some descriptions fit nothing well.
_ABSENCE_SLOPE = 0.4
# The model ranks pictures by their condition fairly well, but where damage begins differs with every subject.
SLOPES: dict[Kind, float] = {"presence": 0.7, "kinds": 1.0, "quality": 0.6, "condition": 0.3}


class Matches(NamedTuple):
    """`log_odds` has the shape (pictures, outcomes)."""

    log_odds: Doubles
    unmatched: NDArray[np.bool_]


def match(captions: Captions, meanings: Floats) -> Matches:
    pictures = unit(meanings)
    usual = _scores(pictures, _GENERAL).mean(axis=1)
    described = np.array(list(map(bool, captions.descriptions)))
    even = EVEN_FIT if captions.kind == "presence" else _LEAST_FIT
    leads = np.zeros((len(pictures), len(described)))
    for outcome in np.flatnonzero(described):
        leads[:, outcome] = _scores(pictures, captions.descriptions[outcome]).max(axis=1) - usual - even
    if described.all():
        return Matches(SLOPES[captions.kind] * leads, captions.must_match & (leads.max(axis=1) < 0))
    slopes = np.where(leads < 0, min(_ABSENCE_SLOPE, SLOPES[captions.kind]), SLOPES[captions.kind])
    return Matches(slopes * leads, np.zeros(len(pictures), bool))


def _scores(pictures: Floats, descriptions: tuple[str, ...]) -> Doubles:
    # Unlike a BLAS product, einsum sums each row in the same order whatever rows come with it.
    return np.asarray(_SCALE * np.einsum("pd,cd->pc", pictures, _vectors(descriptions)), float)


@lru_cache(4096)
def _vectors(descriptions: tuple[str, ...]) -> Floats:
    captions = [wording.format(each) for each in descriptions for wording in _WORDINGS]
    return np.asarray(unit(caption_vectors(captions)).reshape(len(descriptions), len(_WORDINGS), -1).mean(axis=1))
