"""Whether placed copies fit into the crystal together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from funnelfold.experiment.mr.crystal import Crystal
from funnelfold.experiment.mr.likelihood import Placement
from funnelfold.experiment.mr.symmetry import fractionaliser, operations, orthogonaliser

CLASH_DISTANCE = 3.0  # Å between CA atoms


def clashes(crystal: Crystal, placements: Sequence[Placement]) -> int:
    """PACK: the pairs of CA atoms of different copies, symmetry mates included, that are too close."""
    to_fractional = fractionaliser(crystal.cell)
    own = np.concatenate([each.ca for each in placements]) @ to_fractional.T
    copy = np.repeat(np.arange(len(placements)), [len(each.body.ca) for each in placements])
    rotations, translations = operations(crystal.group, centred=True)
    mates = (own @ rotations.transpose(0, 2, 1) + translations[:, None]).reshape(-1, 3)
    # Along each axis, in units of its planes' spacing, no pair is further apart than it is in space.
    spacings = 1 / np.linalg.norm(to_fractional, axis=1)
    trees = [
        KDTree(points % 1 * spacings * (1 - 1e-12), boxsize=spacings, balanced_tree=False)
        for points in (own, mates)
    ]
    near = trees[0].sparse_distance_matrix(trees[1], CLASH_DISTANCE, p=np.inf, output_type="ndarray")
    first, second = near["i"], near["j"]
    apart = own[first] - mates[second]
    cells = apart.round()
    close = np.linalg.norm((apart - cells) @ orthogonaliser(crystal.cell).T, axis=1) < CLASH_DISTANCE
    inside = (second < len(own)) & ~cells.any(axis=1) & (copy[first] == copy[second % len(own)])
    return (int(np.count_nonzero(close & ~inside)) + 1) // 2  # each is seen from both its ends


def gathered(crystal: Crystal, placements: Sequence[Placement]) -> list[Placement]:
    """The same crystal, with each further copy at the mate that touches the earlier ones most."""
    to_fractional, to_space = fractionaliser(crystal.cell), orthogonaliser(crystal.cell)
    done = [placements[0]]
    for placement in placements[1:]:
        tree, mates = KDTree(np.concatenate([each.ca for each in done])), []
        middle = to_fractional @ tree.data.mean(axis=0)
        for rotation, translation in zip(*operations(crystal.group, centred=True), strict=True):
            if np.linalg.det(rotation) > 0:
                centre = rotation @ to_fractional @ placement.centre + translation
                turned = to_space @ rotation @ to_fractional @ placement.rotation
                mates.append(
                    replace(
                        placement, rotation=turned, centre=to_space @ (centre - (centre - middle).round())
                    )
                )
        done.append(max(mates, key=lambda mate: (1 / (4 + tree.query(mate.ca)[0]) ** 3).sum()))
    return done
