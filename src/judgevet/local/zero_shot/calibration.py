"""The constants that turn each entailment model's log-odds into probabilities.

benchmarks/local_calibration.py fits the slopes and even odds, on training splits and on questions kept for that.
"""

from typing import NamedTuple

from judgevet.local.engine.models import ENTAILMENT, LARGE_ENTAILMENT, MULTILINGUAL_ENTAILMENT, Pretrained


class OptionWeights(NamedTuple):
    """`doubt` is the share of a claim's belief on unrelated texts that is taken off. `likeness` weighs embeddings."""

    slope: float
    doubt: float
    likeness: float


class Calibration(NamedTuple):
    """The model leans towards "no", so its log-odds are even well below 0."""

    even_odds: float
    noul_slope: float
    comparison_even: float
    comparison_slope: float
    usual_when_unrelated: float = -6.0
    noul_doubt: float = 0.3
    choice: OptionWeights = OptionWeights(0.4, 0.75, 20)
    taxonomy: OptionWeights = OptionWeights(0.3, 0, 30)
    score: OptionWeights = OptionWeights(0.4, 0.75, 15)
    backed: float = 1.0  # the log-odds that an option is given credit for, in deciding whether to weigh it
    unweighed: float = -2.0  # how far below even odds it counts, if it is not
    fallback: float = 0.5


CALIBRATIONS = {
    ENTAILMENT: Calibration(even_odds=-3.6, noul_slope=0.51, comparison_even=-0.9, comparison_slope=0.42),
    LARGE_ENTAILMENT: Calibration(even_odds=-3.3, noul_slope=0.61, comparison_even=-0.4, comparison_slope=0.45),
    MULTILINGUAL_ENTAILMENT: Calibration(
        even_odds=-1.0,
        noul_slope=0.27,
        comparison_even=-1.5,
        comparison_slope=0.29,
        usual_when_unrelated=-3.0,
        choice=OptionWeights(0.3, 1.0, 50),
    ),
}


def calibration_of(model: Pretrained) -> Calibration:
    """A model that was never measured gets the most modest constants."""
    return CALIBRATIONS.get(model, CALIBRATIONS[MULTILINGUAL_ENTAILMENT])
