"""Fit the domain models: `python -m training.domains DATA CACHE`.

It takes a minute, and a quarter of an hour more while the language model fills the folder CACHE.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from funnelfold.evidence.domains import boundaries as sequence_only
from funnelfold.evidence.domains import cuts
from funnelfold.evidence.secondary import predict_local
from training.domains.chains import Divided, MapCache, boundaries, read_chains, unrelated
from training.domains.choices import Choice, Weights, fit_linear, fit_perceptron
from training.small_networks import save

CANDIDATES, LONGEST, SINGLES, SEVERAL = 800, 500, 150, 90  # the chains whose maps are predicted
MISPLACED, OFF_BY = 10, 8  # residues over which a cut's merit falls, and a boundary's
CUT_DECAY, SIDE_DECAY, WINDOW_DECAY, WINDOW_UNITS = 0.5, 10.0, 10.0, 6


def _cut_choice(candidates: cuts.Cuts, labels: NDArray[np.intp]) -> Choice:
    """A cut is right if it leaves whole domains on both sides."""
    domains = np.unique(labels[labels >= 0])
    counts = np.pad((labels[:, None] == domains).cumsum(axis=0), ((1, 0), (0, 0)))
    inside = counts[candidates.stop] - counts[candidates.start]
    outside = counts[-1] - inside
    divides = (inside > outside).any(axis=1) & (outside > inside).any(axis=1)
    merits = divides * np.exp(-np.minimum(inside, outside).sum(axis=1) / MISPLACED)
    return Choice(candidates.features, merits, float(len(domains) == 1))


def cut_choices(chain: Divided, cache: MapCache) -> Iterator[Choice]:
    """The whole chain, and what the recursion meets later: each domain, and each two in a row."""
    local, contacts = cache.read(chain)
    contact_map, labels = cuts.ContactMap.of(contacts, local), chain.labels
    parts = [np.arange(len(labels))]
    for count in range(1, min(chain.domains, 3)):
        firsts = range(chain.domains - count + 1)
        parts += [np.flatnonzero((first <= labels) & (labels < first + count)) for first in firsts]
    for part in parts:
        if len(part) >= 2 * cuts.SMALLEST_DOMAIN:
            yield _cut_choice(contact_map.cuts(part), labels[part])


def fit_sequence_only(chains: list[Divided]) -> Weights:
    windows, sides = [], []
    for chain in chains:
        places = sequence_only.possible_boundaries(len(chain.sequence))[::2]
        if len(places) > 1:
            profile = sequence_only.residue_profile(chain.sequence, predict_local(chain.sequence))
            merits = np.exp(
                -((abs(places[:, None] - boundaries(chain.labels)).min(axis=1) / OFF_BY) ** 2) / 2
            )
            windows.append(Choice(sequence_only.window_features(profile, places), merits))
            sides.append(Choice(sequence_only.side_features(profile, places), merits))
    linear = fit_linear(sides, SIDE_DECAY)["linear"]
    return fit_perceptron(windows, WINDOW_UNITS, WINDOW_DECAY) | {"linear": linear}


def main(data: Path, folder: Path) -> None:
    held_out, others = read_chains(data)
    several = unrelated(data, [chain for chain in others if chain.domains > 1], held_out)
    save(sequence_only.WEIGHTS, fit_sequence_only(several))
    pool = [chain for chain in unrelated(data, others[:CANDIDATES], held_out) if len(chain.labels) <= LONGEST]
    mapped = [x for x in pool if x.domains == 1][:SINGLES] + [x for x in pool if x.domains > 1][:SEVERAL]
    cache = MapCache(data, folder)
    save(cuts.WEIGHTS, fit_linear([each for x in mapped for each in cut_choices(x, cache)], CUT_DECAY))
    print(f"Fitted the sequence-only predictors on {len(several)} chains, and the cuts on {len(mapped)}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
