"""Train EPC-map's support vector machines, each on the decoys of a fifth of the training chains."""

from dataclasses import asdict, dataclass, replace

import numpy as np
from scipy.linalg import block_diag
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from funnelfold.evidence.epc_map.physics import Sightings
from funnelfold.evidence.epc_map.svm import SvmEnsemble, svm_path

MACHINES = 5
SAMPLES = 2400  # for each machine, half of them native
STEPS_IN_A_DEVIATION = 8
PENALTY, SPREAD = 0.4, 0.5  # C, and the mean exponent of the kernel between two samples
LEAST_RELEVANCE = 0.3  # beside a mean of 1 for a feature's weight in a linear model


@dataclass(frozen=True, eq=False)
class Sample:
    features: np.ndarray
    native: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, sightings: Sightings, contacts: np.ndarray) -> Sample:
        """A pair that many decoys share counts only as the root of their number."""
        _, pair, counts = np.unique(sightings.pairs, axis=1, return_inverse=True, return_counts=True)
        return cls(sightings.features, contacts[*sightings.pairs] == 1, counts[pair] ** -0.5)


def undersample(samples: list[Sample], count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Features and labels, as many native as not."""
    features, native, weights = (
        np.concatenate([getattr(sample, name) for sample in samples])
        for name in ("features", "native", "weights")
    )
    chances = weights * native, weights * ~native
    half = min(count // 2, *map(np.count_nonzero, chances))
    chosen = np.concatenate([rng.choice(len(native), half, replace=False, p=p / p.sum()) for p in chances])
    return features[chosen].astype(np.float32), native[chosen]


def _scaling(samples: list[Sample], rng: np.random.Generator) -> SvmEnsemble:
    """An ensemble without machines. The kernel heeds a feature as much as a linear model finds it useful."""
    features, native = undersample(samples, 4 * MACHINES * SAMPLES, rng)
    centre, deviation = features.mean(axis=0), features.std(axis=0) + 1e-6
    linear = np.abs(LogisticRegression(C=0.001).fit((features - centre) / deviation, native).coef_[0])
    relevance = LEAST_RELEVANCE + linear / linear.mean()
    relevance *= (SPREAD / 2) ** 0.5 / np.linalg.norm(relevance) / STEPS_IN_A_DEVIATION
    return SvmEnsemble(
        centre, deviation / STEPS_IN_A_DEVIATION, relevance.astype(np.float32), *np.empty((3, 0))
    )


def fit_ensemble(samples: list[Sample]) -> SvmEnsemble:
    """Machine m sees `samples[m::MACHINES]` alone."""
    rng = np.random.default_rng(0)
    scaling, vectors, coefficients, intercepts = _scaling(samples, rng), [], [], []
    for machine in range(MACHINES):
        features, native = undersample(samples[machine::MACHINES], SAMPLES, rng)
        steps = scaling.quantise(features)
        fitted = SVC(C=PENALTY, gamma=1.0).fit(steps * scaling.relevance, native)
        vectors.append(steps[fitted.support_].astype(np.int8))
        coefficients.append(fitted.dual_coef_.T.astype(np.float32))
        intercepts.append(fitted.intercept_[0])
    return replace(
        scaling,
        vectors=np.concatenate(vectors),
        coefficients=block_diag(*coefficients),
        intercepts=np.array(intercepts, np.float32),
    )


def train_machines(span: str, samples: list[Sample]) -> SvmEnsemble:
    ensemble = fit_ensemble(samples)
    np.savez_compressed(svm_path(span), **asdict(ensemble))
    return ensemble
