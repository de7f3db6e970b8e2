"""Ensembles of RBF support vector machines, as arrays."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from funnelfold.evidence.small_networks import load_weights
from funnelfold.protein.structure import Floats

ROWS_AT_ONCE = 128  # so that their kernel values stay in the cache


def svm_path(span: str) -> Path:
    return Path(__file__).with_name(f"svm_{span}.npz")


@dataclass(frozen=True, eq=False)
class SvmEnsemble:
    """M machines with S support vectors in all, over F features."""

    centre: Floats  # (F,)
    step: Floats  # (F,): features are whole numbers of these, so that a support vector is a row of bytes
    relevance: Floats  # (F,) the kernel is exp(-|relevance * difference|²)
    vectors: Floats  # (S, F)
    coefficients: Floats  # (S, M), zero for the vectors of other machines
    intercepts: Floats  # (M,)

    @classmethod
    def packaged(cls, span: str) -> SvmEnsemble:
        arrays = load_weights(svm_path(span))
        return cls(*(arrays[field.name] for field in fields(cls)))

    def quantise(self, features: Floats) -> Floats:
        return np.rint((features - self.centre) / self.step).clip(-127, 127)

    def decisions(self, features: Floats) -> Floats:
        """(N, M): each machine's margin; positive for a contact that looks native."""
        points, vectors = self.quantise(features) * self.relevance, self.vectors * self.relevance
        # With the squared norms as two more columns, one product gives minus the squared distances.
        left = np.column_stack([2 * points, -np.square(points).sum(axis=1), np.ones(len(points), np.float32)])
        right = np.vstack([vectors.T, np.ones(len(vectors), np.float32), -np.square(vectors).sum(axis=1)])
        margins = np.empty((len(points), len(self.intercepts)), np.float32)
        for start in range(0, len(points), ROWS_AT_ONCE):
            exponents = left[start : start + ROWS_AT_ONCE] @ right
            margins[start : start + ROWS_AT_ONCE] = np.exp(exponents, out=exponents) @ self.coefficients
        return margins + self.intercepts
