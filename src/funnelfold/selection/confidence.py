"""How far to trust a model: logistic regressions on its signals."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from funnelfold.protein.structure import Floats
from funnelfold.selection.signals import Signals

COEFFICIENTS = Path(__file__).with_name("confidence.npz")

CONFIDENT_TM, SAME_FOLD_TM = 0.65, 0.45  # the verdict's thresholds on the predicted TM-score
SHORTEST_FOLD = 30  # residues; a shorter peptide or repeat seldom has one structure, and the corpus has none
LEAST_ERROR, LARGEST_ERROR = 0.25, 31.75  # Å; the range that readers of AlphaFold's PAE files expect

Verdict = Literal["confident", "uncertain", "unreliable"]


@dataclass(frozen=True, eq=False)
class Confidence:
    plddt: NDArray[np.float64]  # (L,) predicted CA lDDT, 0 to 100
    errors: NDArray[np.float64]  # (L,) Å, a typical CA deviation once the model is superposed on the truth
    ptm: float  # predicted TM-score
    pae: Floats | None  # (L, L) Å: the expected error of the column's CA when the row's residue is superposed

    @property
    def verdict(self) -> Verdict:
        if self.ptm < SAME_FOLD_TM:
            return "unreliable"
        return "confident" if self.ptm >= CONFIDENT_TM else "uncertain"


class Regression(NamedTuple):
    """Each feature is held to the range that it was fitted on, so that nothing is extrapolated."""

    weights: NDArray[np.float64]  # the last is the intercept
    lowest: NDArray[np.float64]
    highest: NDArray[np.float64]

    def terms(self, features: NDArray[np.floating], part: slice = slice(0, -1)) -> NDArray[np.float64]:
        """What some of the features add to the logit; they lie along the last axis."""
        held = np.clip(features, self.lowest[part], self.highest[part])
        return np.einsum("...k,k->...", held, self.weights[part])

    def __call__(self, features: NDArray[np.floating]) -> NDArray[np.float64]:
        return expit(self.terms(features) + self.weights[-1])


def regression_name(guided: bool, quantity: str) -> str:
    return f"{'guided' if guided else 'unguided'}_{quantity}"


@cache
def _regressions() -> dict[str, Regression]:
    with np.load(COEFFICIENTS) as archive:
        return {name: Regression(*archive[name]) for name in archive}


def _aligned_errors(
    regression: Regression, residues: NDArray[np.float64], pairs: Floats
) -> NDArray[np.float64]:
    """The features are those of the superposed residue, of the measured one, and of the pair."""
    count = residues.shape[1]
    logits = regression.terms(np.moveaxis(pairs, 0, -1), slice(2 * count, -1)) + regression.weights[-1]
    logits += regression.terms(residues, slice(0, count))[:, None]
    logits += regression.terms(residues, slice(count, 2 * count))
    errors = LARGEST_ERROR * expit(logits)
    np.fill_diagonal(errors, 0)
    return errors


def estimate_confidence(signals: Signals) -> Confidence:
    def regression(quantity: str) -> Regression:
        return _regressions()[regression_name(signals.guided, quantity)]

    shortfall, pae = min(signals.variety / SHORTEST_FOLD, 1), None
    if signals.pairs is not None:
        aligned = _aligned_errors(regression("pae"), signals.residues, signals.pairs) / shortfall
        pae = aligned.clip(LEAST_ERROR, LARGEST_ERROR).astype(np.float32)
    # Errors are fitted on a logarithmic scale between the two limits.
    errors = LEAST_ERROR * (LARGEST_ERROR / LEAST_ERROR) ** regression("error")(signals.residues)
    return Confidence(
        100 * shortfall * regression("plddt")(signals.residues),
        np.minimum(errors / shortfall, LARGEST_ERROR),
        shortfall * float(regression("ptm")(signals.chain)),
        pae,
    )
