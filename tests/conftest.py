import numpy as np
import pytest
from hypothesis import settings
from scipy.ndimage import gaussian_filter1d

from funnelfold.library.library import Library
from funnelfold.parallel import one_blas_thread
from funnelfold.protein.pair_geometry import BIN_COUNTS, DISTANCE_EDGES, PairGeometry, measure_pairs

# The first example of a test may compile a kernel, so none has a deadline.
settings.register_profile("seeded", derandomize=True, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def blas_as_in_a_command():
    """Tests call the commands without `main`, which is what holds BLAS to one thread."""
    with one_blas_thread():
        yield


@pytest.fixture(scope="session")
def protein():
    """A small real fold with both helices and strands."""
    library = Library.packaged()
    return library.structure(library.index("1cc8A"))


@pytest.fixture(scope="session")
def true_geometry():
    """A function that gives what a perfect network would predict for a structure, blurred by one bin."""

    def blurred(structure):
        bins, (i, j) = measure_pairs(structure), np.triu_indices(len(structure), 1)
        close = np.flatnonzero(bins.cb[i, j] <= DISTANCE_EDGES.searchsorted(15))
        both = np.stack([i[close], j[close]], axis=1)
        places = {"cb": (i, j), "ca": (i, j), "twist": (i[close], j[close])}
        parts = {}
        for name, count in BIN_COUNTS.items():
            mode = "wrap" if name in ("twist", "bearing") else "reflect"
            blur = gaussian_filter1d(np.eye(count, dtype=np.float32), 1, mode=mode)
            parts[name] = blur[getattr(bins, name)[places.get(name, (both, both[:, ::-1]))]]
        return PairGeometry(len(structure), np.stack([i, j], axis=1).astype(np.int32), close=close, **parts)

    return blurred
