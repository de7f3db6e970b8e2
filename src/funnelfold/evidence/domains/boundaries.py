"""Where a stretch most likely divides, from its sequence alone.

Two predictors of different kinds vote. As in PPRODO, a neural network reads a window around each place. As in
DomPro, the other weighs predicted secondary structure and burial along the whole stretch; ours is a
log-linear model, which also knows the usual sizes of domains.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from funnelfold.evidence.domains.disorder import expected_burial
from funnelfold.evidence.domains.membrane import insertion_costs
from funnelfold.evidence.small_networks import load_weights, perceptron
from funnelfold.protein.local_structure import LocalStructure

Table = NDArray[np.floating]

WEIGHTS = Path(__file__).with_name("boundaries.npz")
GROUPS = "P", "G", "DE", "KR", "FWY"
# All in residues.
MARGIN, USUAL_DOMAIN, LARGEST_DOMAIN = 40, 130, 700
BLOCK_EDGES = np.array([-40, -24, -14, -7, -2, 2, 7, 14, 24, 40])  # of the window, from the place
FLANKS, SURROUNDINGS, BLUR = (LARGEST_DOMAIN, 60, 25), (4, 12, 30), 8
WINDOW_SHARE = 0.5  # of the other's vote; chosen by cross-validation


def residue_profile(sequence: str, local: LocalStructure) -> Table:
    """(L, 9): helix, strand, burial, polarity and the GROUPS."""
    groups = [[letter in group for group in GROUPS] for letter in sequence]
    return np.column_stack(
        [local.secondary[:, :2], expected_burial(local), insertion_costs(sequence), groups]
    )


def possible_boundaries(size: int) -> NDArray[np.intp]:
    return np.arange(MARGIN, size - MARGIN + 1)


def _means(profile: Table, starts: NDArray[np.intp], stops: NDArray[np.intp]) -> Table:
    sums = np.pad(profile.cumsum(axis=0), ((1, 0), (0, 0)))
    starts, stops = starts.clip(min=0), stops.clip(max=len(profile))
    return (sums[stops] - sums[starts]) / (stops - starts)[..., None]


def window_features(profile: Table, places: NDArray[np.intp]) -> Table:
    edges = places[:, None] + BLOCK_EDGES
    return _means(profile - profile.mean(axis=0), edges[:, :-1], edges[:, 1:]).reshape(len(places), -1)


def side_features(profile: Table, places: NDArray[np.intp]) -> Table:
    """The sizes of the two sides, how much they differ, and what lies between them."""
    sizes = np.minimum([places, len(profile) - places], LARGEST_DOMAIN)
    ordered = np.log(np.sort(sizes, axis=0) / USUAL_DOMAIN)
    columns = [*ordered, *ordered**2, np.log(sizes[0] / sizes[1])]
    for reach in FLANKS:
        before, after = (_means(profile[:, :4], x, x + reach) for x in (places - reach, places))
        columns.append(abs(before - after) / np.sqrt((1 / sizes.clip(max=reach)).sum(axis=0))[:, None])
    columns += [_means(profile[:, :3], places - reach, places + reach) for reach in SURROUNDINGS]
    return np.column_stack(columns)


def likeliest_boundary(profile: Table) -> int:
    """The first residue after it, in a stretch of at least two MARGINs."""
    places, weights = possible_boundaries(len(profile)), load_weights(WEIGHTS)
    votes = side_features(profile, places) @ weights["linear"]
    votes += WINDOW_SHARE * perceptron(weights, window_features(profile, places))
    return int(places[gaussian_filter1d(softmax(votes), BLUR, mode="constant").argmax()])
