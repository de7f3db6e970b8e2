import numpy as np
import pytest

from funnelfold.evidence.profile import substitution_profile
from funnelfold.evidence.secondary import predict_local
from funnelfold.library.library import Library
from funnelfold.templates.probe import Probe
from funnelfold.templates.template import Template


@pytest.fixture(scope="session")
def library():
    """A fortieth of the packaged library, with the test protein."""
    whole = Library.packaged()
    return whole.subset((np.arange(len(whole)) % 40 == 0) | (whole.ids == "1cc8A"))


@pytest.fixture(scope="session")
def template(library):
    return Template.from_library(library, library.index("1cc8A"))


@pytest.fixture(scope="session")
def probe_of():
    def make(sequence, geometry=None):
        contacts = geometry and geometry.contacts()
        return Probe(sequence, substitution_profile(sequence), predict_local(sequence), contacts, geometry)

    return make


@pytest.fixture(scope="session")
def mutated():
    def mutate(sequence, share, seed=0):
        rng = np.random.default_rng(seed)
        return "".join(rng.choice(list("ADEIKLQRSTV")) if rng.random() < share else x for x in sequence)

    return mutate
