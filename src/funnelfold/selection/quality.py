"""How good a model is, from its readings alone and from its agreement with other models."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from funnelfold.evidence.small_networks import Weights, load_weights, perceptron
from funnelfold.experiment.mr.b_column import plddt_errors
from funnelfold.parallel import Dispatcher
from funnelfold.protein.structure import Floats
from funnelfold.protein.vectors import Array
from funnelfold.scores.rigid import GDT_CUTOFFS, gdt
from funnelfold.selection.confidence import LARGEST_ERROR, LEAST_ERROR
from funnelfold.selection.quality_signals import Readings, in_context

WEIGHTS = Path(__file__).with_name("quality.npz")
WIDEST_FEATURE = 4.0  # standard deviations; nothing is extrapolated beyond what was fitted

MOST_PEERS = 40  # models that each is compared with
PEER_SPREAD = 8.0  # GDT_TS by which a peer must seem better to count e times as much
OWN_SHARE = 0.5  # of the final estimate, that sure evidence keeps against any number of peers
HALF_SHARE_AT = 3  # peers that get half of the rest


def scaled_perceptron(weights: Weights, features: Array) -> Array:
    scaled = (features - weights["mean"]) / weights["scale"]
    return perceptron(weights, scaled.clip(-WIDEST_FEATURE, WIDEST_FEATURE))


def run_network(path: Path, name: str, features: Array) -> Array:
    """One of the networks that `training.refinement` has put into a file."""
    weights = {key.removeprefix(f"{name}."): x for key, x in load_weights(path).items()}
    return scaled_perceptron(weights, features)


@dataclass(frozen=True, eq=False)
class Estimate:
    """For each residue, a log-logistic distribution of its CA's distance from the truth."""

    errors: Array  # (L,) Å, the medians
    widths: Array  # (L,) of the logarithm
    plddt: Array  # (L,) 0 to 100

    @classmethod
    def from_outputs(cls, outputs: Array) -> Estimate:
        errors, widths, plddt = outputs.astype(float).T
        return cls(np.exp(errors).clip(LEAST_ERROR / 2, LARGEST_ERROR), np.exp(widths), 100 * expit(plddt))

    def within(self, distance: float | Array) -> Array:
        """(..., L) probabilities."""
        return expit(np.log(np.divide.outer(distance, self.errors)) / self.widths)

    def no_surer_than(self, declared: Array, say: Array | float = 1.0) -> Estimate:
        """Held to an (L,) pLDDT that the model declares, as far as that has a `say`, from 0 to 1.

        A predictor with evidence like ours makes errors like ours. Its model then agrees with all that we
        expect, and would seem right wherever both are wrong.
        """
        excess = np.maximum(plddt_errors(declared).clip(max=LARGEST_ERROR) / self.errors, 1)
        plddt = self.plddt - say * np.maximum(self.plddt - declared, 0)
        return Estimate(self.errors * excess**say, self.widths, plddt)

    @property
    def gdt_ts(self) -> float:
        return 100 * float(self.within(np.array(GDT_CUTOFFS[1:])).mean())

    @property
    def gdt_ha(self) -> float:
        return 100 * float(self.within(np.array(GDT_CUTOFFS[:-1])).mean())


def estimate_quality(readings: Readings, ca: Floats) -> Estimate:
    return Estimate.from_outputs(run_network(WEIGHTS, "quality", in_context(readings.features, ca)))


@dataclass(frozen=True, eq=False)
class Standing:
    """A model among others."""

    quality: float  # expected GDT_TS
    consensus: float | None  # the plain mean of its GDT_TS to the others
    errors: Array  # (L,) Å


def _beside(trace: Floats, peer: Floats) -> tuple[float, Array]:
    """The residues that GDT_TS counts as right, and each CA's distance."""
    if np.isfinite(trace[:, 0] + peer[:, 0]).sum() < 3:
        return 0.0, np.full(len(trace), np.nan)
    found = gdt(trace, peer)
    distances = np.linalg.norm(found.frame.apply(trace) - peer, axis=1)
    return found.ts * np.isfinite(peer[:, 0]).sum() / 100, distances


def consult_peers(
    traces: Sequence[Floats],
    alone: NDArray[np.floating],
    errors: Sequence[Array],
    length: int,
    trust: float,
    dispatcher: Dispatcher,
) -> list[Standing]:
    """Weigh each model's own quality and errors with its likeness to the others, the better ones most.

    Traces and errors run over one sequence, with NaN for an absent residue; `length` of its residues count.
    As the `trust` in the evidence falls from 1 to 0, this becomes the plain consensus. Of many models, some
    of every quality stand for all.
    """
    spaced = np.linspace(0, len(traces) - 1, min(len(traces), MOST_PEERS)).round().astype(int)
    panel = np.argsort(-alone, kind="stable")[spaced]

    def standing(k: int) -> Standing:
        if not len(peers := panel[panel != k]):
            return Standing(float(alone[k]), None, errors[k])
        scores, distances = map(np.array, zip(*(_beside(traces[k], traces[x]) for x in peers), strict=True))
        scores = 100 * scores / length
        weights = softmax(trust * alone[peers] / PEER_SPREAD)
        share = (1 - trust * OWN_SHARE) * len(peers) / (len(peers) + HALF_SHARE_AT)
        seen = weights @ np.log(np.where(np.isnan(distances), errors[k], np.hypot(distances, LEAST_ERROR)))
        quality = (1 - share) * alone[k] + share * weights @ scores
        return Standing(float(quality), float(scores.mean()), errors[k] ** (1 - share) * np.exp(share * seen))

    return dispatcher.map(standing, range(len(traces)), "Comparing the models")
