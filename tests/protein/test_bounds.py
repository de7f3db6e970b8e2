import numpy as np

from funnelfold.protein.bounds import Bounds, Kind
from funnelfold.protein.residues import CA, CB
from funnelfold.protein.structure import Structure


def test_bounds_are_measured_with_a_tolerance():
    coordinates = np.full((2, 14, 3), np.nan)
    coordinates[:, CA] = [(0, 0, 0), (6, 8, 0)]
    bounds = Bounds(
        residues=np.tile(np.int32([0, 1]), (5, 1)),
        atoms=np.int32([[CA, CA]] * 4 + [[CA, CB]]),
        lower=np.float32([0, 0, 10.4, 10.6, 0]),
        upper=np.float32([9.6, 9.4, np.inf, np.inf, 99]),
        confidence=np.ones(5, np.float32),
        kinds=np.full(5, Kind.DISTANCE, np.uint8),
        lines=np.arange(2, 7, dtype=np.int32),
    )
    distances, satisfied = bounds.measure(Structure.numbered("AA", coordinates))
    np.testing.assert_array_equal(distances, [10, 10, 10, 10, np.nan])
    assert bounds[satisfied].lines.tolist() == [2, 4]
