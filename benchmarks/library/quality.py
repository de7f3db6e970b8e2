"""Fragments against the native: `python -m benchmarks.library.quality DATA large|small|none`.

Each tuning chain's own cluster is left out of the library.
"""

import sys
from pathlib import Path
from typing import cast

import numpy as np

from funnelfold.evidence.checkpoints import Size
from funnelfold.evidence.language_model import LanguageModel
from funnelfold.evidence.secondary import predict_local
from funnelfold.library.fragments import Fragments, pick_fragments
from funnelfold.library.library import Library
from funnelfold.protein.geometry import build_backbone
from funnelfold.protein.structure import Structure
from training.tuning_sets import tuning_chains

CLOSE = 1.0  # Å
STRIDE = 3  # neighbouring windows say nearly the same


def fragment_rmsds(fragments: Fragments, native: Structure) -> np.ndarray:
    """(windows, count) CA RMSD."""
    _, count, length, _ = fragments.torsions.shape
    rows = []
    for start in range(0, len(fragments.torsions), STRIDE):
        chain = build_backbone("G" * count * length, fragments.torsions[start].reshape(-1, 3))
        ours, true = chain.ca.reshape(count, length, 3).astype(float), native.ca[start : start + length]
        ours, true = ours - ours.mean(axis=1, keepdims=True), true - true.mean(axis=0)
        covariance = ours.mT @ true
        overlap = np.linalg.svd(covariance, compute_uv=False)
        overlap[:, -1] *= np.sign(np.linalg.det(covariance))
        squares = (ours**2).sum(axis=(1, 2)) + (true**2).sum() - 2 * overlap.sum(axis=1)
        rows.append(np.sqrt(squares.clip(0) / length))
    return np.array(rows)


def summary(rmsds: np.ndarray) -> str:
    best = rmsds.min(axis=1)
    return (
        f"mean {rmsds.mean():.2f} Å, best of 25 {rmsds[:, :25].min(axis=1).mean():.2f} Å, "
        f"best {best.mean():.2f} Å; within {CLOSE:g} Å: {(rmsds < CLOSE).mean():.0%} of fragments, "
        f"one or more at {(best < CLOSE).mean():.0%} of windows"
    )


def main(data: Path, size: str) -> None:
    model = None if size == "none" else LanguageModel.load(cast(Size, size))
    for name, chains in tuning_chains(data).items():
        rmsds = []
        for chain in chains:
            library = Library.packaged().without_clusters([int(chain.row["cluster"])])
            sequence = chain.structure.sequence
            local = model.predict(sequence).local if model else predict_local(sequence)
            nine_mers, _ = pick_fragments(library, sequence, local)
            rmsds.append(fragment_rmsds(nine_mers, chain.structure))
        print(f"{name}, 9-mers: {summary(np.concatenate(rmsds))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
