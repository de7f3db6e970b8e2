import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from funnelfold.evidence.epc_map import predict_contacts
from funnelfold.evidence.secondary import predict_local
from funnelfold.library.fragments import pick_fragments
from funnelfold.library.library import Library
from funnelfold.parallel import SERIAL, Dispatcher
from funnelfold.prediction.epc_decoys import LEAST_OVERLAP, WINDOW, sample_decoys
from funnelfold.protein.msa import Msa
from funnelfold.protein.residues import residue_types
from funnelfold.protein.restraints import NO_RESTRAINTS
from funnelfold.search.schedule import Problem


@pytest.fixture(scope="module")
def library():
    """A small one, without the test protein's family."""
    whole = Library.packaged()
    return whole.subset(
        (np.arange(len(whole)) % 20 == 0) & (whole.clusters != whole.clusters[whole.index("1cc8A")])
    )


def run(library, sequence, count, dispatcher=SERIAL, **evolution):
    local = predict_local(sequence)
    long, short = pick_fragments(library, sequence, local, count=80)
    problem = Problem(sequence, long.torsions, short.torsions, NO_RESTRAINTS, local)
    decoys = sample_decoys(problem, np.random.default_rng(0), dispatcher, count)
    return decoys, predict_contacts(sequence, decoys, local, dispatcher=dispatcher, **evolution)


def test_contacts_of_a_real_protein_are_far_better_than_chance(library, protein):
    _, contacts = run(library, protein.sequence, 100)
    distant = np.triu_indices(len(protein), 12)
    assert roc_auc_score(cdist(protein.cb, protein.cb)[distant] < 8, contacts[distant]) > 0.75
    assert 0.7 < np.triu(contacts, 6).sum() / len(protein) < 3


def test_threads_change_nothing(library, protein):
    one, two = (run(library, protein.sequence[:40], 12, Dispatcher(threads))[1] for threads in (1, 2))
    np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize("sequence", ["AC", "ACDEFG", "ACDEFGH", "GSGSGXXXXXPPGSG", "X" * 30, "A" * 30])
def test_short_and_odd_sequences_get_probabilities(library, sequence):
    msa = Msa(sequence, np.stack([residue_types(x * len(sequence)) for x in "ACD"]))
    _, contacts = run(library, sequence, 2, msa=msa, couplings=np.zeros((len(sequence),) * 2, np.float32))
    assert contacts.shape == (len(sequence),) * 2 and contacts.dtype == np.float32
    assert ((contacts >= 0) & (contacts <= 1)).all() and (contacts == contacts.T).all()
    assert contacts[0, 1] > 0.9 and not contacts.diagonal().any()


def test_a_long_chain_is_sampled_in_overlapping_windows(library, protein):
    sequence = protein.sequence * 6
    decoys, contacts = run(library, sequence, 2)
    starts, stops = np.array([(x.span.start, x.span.stop) for x in decoys]).T
    assert starts[0] == 0 and stops[-1] == len(sequence) and (stops - starts).max() <= WINDOW
    assert (stops[:-1] - starts[1:]).min() >= LEAST_OVERLAP
    assert 0 < contacts[5, -5] < 0.05
    assert 0.7 < np.triu(contacts, 6).sum() / len(sequence) < 3
