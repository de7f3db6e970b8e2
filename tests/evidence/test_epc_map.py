from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.svm import SVC

from funnelfold.evidence.epc_map import Decoys, predict_contacts
from funnelfold.evidence.epc_map.decoys import Consensus
from funnelfold.evidence.epc_map.evolution import with_couplings
from funnelfold.evidence.epc_map.graphs import ContactGraph, Labels
from funnelfold.evidence.epc_map.potential import composition, contact_potential
from funnelfold.evidence.secondary import predict_local
from funnelfold.library.library import Library
from funnelfold.protein.geometry import backbone_torsions, build_backbone
from funnelfold.protein.msa import Msa
from funnelfold.protein.secondary_structure import assign_dssp
from training.epc_map import machines


@pytest.fixture(scope="module")
def graph(protein):
    shares, local = composition(protein.sequence, None), predict_local(protein.sequence)
    labels = Labels.of(shares, local, contact_potential(shares, local), np.zeros((len(protein),) * 2))
    return ContactGraph.of(protein, np.nan_to_num(backbone_torsions(protein)), labels)


def plain_description(graph, nodes):
    """One subgraph, node by node and edge by edge."""
    block = graph.adjacency[np.ix_(nodes, nodes)]
    degrees, values = block.sum(axis=1), np.linalg.eigvalsh(block)
    distant = [(a, b) for a, b in combinations(nodes, 2) if graph.adjacency[a, b] and b - a >= 6]
    triangles = sum(block[a, b] * block[b, c] * block[a, c] for a, b, c in combinations(range(len(nodes)), 3))
    clustering = 6 * triangles / ((degrees * (degrees - 1)).sum() + 1)
    return [
        *(len(nodes), degrees.mean(), degrees.var(), degrees.max(), len(distant) / len(nodes), clustering),
        *(values[-1], max(values[-2], 0), values[0], np.abs(values).mean()),
        *graph.nodes[nodes].mean(axis=0),
        *np.mean([graph.edges[:, a, b] for a, b in distant], axis=0),
    ]


def test_subgraph_features_match_a_plain_count(protein, graph):
    close = cdist(protein.cb, protein.cb) < 8
    pairs = np.argwhere(np.triu(close, 12))[::7]
    assert len(pairs) > 10
    for (i, j), features in zip(pairs, graph.features(*pairs.T), strict=True):
        around = [set(np.nonzero(close[max(k - 1, 0) : k + 2])[1]) for k in (i, j)]
        shared, immediate = sorted(around[0] & around[1]), np.flatnonzero(close[i] | close[j])
        expected = plain_description(graph, shared) + plain_description(graph, immediate)
        np.testing.assert_allclose(features[: len(expected)], expected, atol=2e-3)


def test_hydrogen_bond_labels_tell_helices_from_sheets(protein, graph):
    states, (helical, paired) = np.array(list(assign_dssp(protein))), graph.nodes[:, -6:-4].T
    assert helical[states == "H"].mean() > 0.9 > 0.3 > helical[states == "E"].mean()
    assert paired[states == "E"].mean() > 0.6 > 0.3 > paired[states == "H"].mean()


def test_exported_machines_decide_as_scikit_learn_does(monkeypatch):
    fitted, rng = [], np.random.default_rng(0)
    monkeypatch.setattr(machines, "SVC", lambda **options: fitted.append(SVC(**options)) or fitted[-1])
    features = rng.normal(3, [1, 10, 0.1], (6, 300, 3)).astype(np.float32)
    ensemble = machines.fit_ensemble([machines.Sample(x, x[:, 0] > 3.5, np.ones(300)) for x in features[:5]])
    points = ensemble.quantise(features[5]) * ensemble.relevance
    expected = np.column_stack([machine.decision_function(points) for machine in fitted])
    np.testing.assert_allclose(ensemble.decisions(features[5]), expected, atol=1e-3)
    assert ((expected.mean(axis=1) > 0) == (features[5, :, 0] > 3.5)).mean() > 0.9


def test_frequencies_count_decoys_and_the_lowest_are_chosen_by_energy():
    helix, strand = np.radians([[[-60, -45, 180]] * 12, [[-120, 130, 180]] * 12]).astype(np.float32)
    decoys = Decoys(0, np.stack([strand, strand, helix, strand]), np.array([0, 1, -1, 2]))
    consensus = Consensus.of("A" * 12, decoys)
    assert consensus.frequency[2, 6] == 0.25 and consensus.frequency[2, 3] == 1
    assert consensus.lowest_within[1, 2, 6] == 1


def test_decoys_raise_the_contacts_that_they_share(protein):
    torsions = np.nan_to_num(backbone_torsions(protein), nan=np.pi)
    points, local = build_backbone(protein.sequence, torsions).cb, predict_local(protein.sequence)
    shared = np.triu(cdist(points, points) < 8, 12)
    folded, extended = (
        predict_contacts(protein.sequence, [Decoys(0, np.stack([x] * 4), np.zeros(4))], local)
        for x in (torsions, np.full_like(torsions, np.pi))
    )
    assert folded[shared].mean() > 2 * extended[shared].mean()


def test_couplings_count_for_more_in_a_deeper_alignment(protein):
    rng, length = np.random.default_rng(0), len(protein)
    noise = np.triu(rng.normal(size=(length, length)), 1)
    noise[10, 50] = 9
    logits = np.full((length, length), -4, np.float32)

    def chance(rows):
        homologues = rng.integers(20, size=(rows - 1, length), dtype=np.uint8)
        msa = Msa(protein.sequence, np.vstack([protein.types, homologues]))
        return expit(with_couplings(logits, noise + noise.T, msa))

    alone, shallow, deep = chance(1), chance(6), chance(600)
    assert (alone == expit(logits)).all()
    assert deep[10, 50] == deep[50, 10] > 3 * shallow[10, 50]
    assert deep[10, 50] > 20 * np.median(deep)


def test_couplings_without_their_alignment_are_refused():
    with pytest.raises(ValueError, match="alignment"):
        predict_contacts("A" * 10, [], predict_local("A" * 10), couplings=np.zeros((10, 10)))


def test_without_decoys_the_expected_number_of_contacts_is_about_right():
    library, expected, found = Library.packaged(), 0, 0
    for chain in map(library.structure, range(0, len(library), 1500)):
        contacts = predict_contacts(chain.sequence, [], predict_local(chain.sequence))
        assert contacts.diagonal(1).min() > 0.9 > 0.2 > contacts.diagonal(5).max()
        expected += np.triu(contacts, 6).sum()
        found += np.triu(cdist(chain.cb, chain.cb) < 8, 6).sum()
    assert expected == pytest.approx(found, rel=0.15)
