import numpy as np
import pytest

from funnelfold.errors import InputError
from funnelfold.library.fragments import pick_fragments
from funnelfold.library.library import Entry, Library
from funnelfold.library.propensities import local_from_sequence
from funnelfold.library.scan import FORBIDDEN, Subject, best_windows
from funnelfold.parallel import Dispatcher
from funnelfold.protein.geometry import OMEGA, PHI, PSI, build_backbone
from funnelfold.protein.local_structure import LocalStructure

UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"


def pick_blind(library, sequence, *others, **options):
    return pick_fragments(library, sequence, local_from_sequence(sequence), *others, **options)


@pytest.fixture(scope="module")
def library():
    return Library.packaged().subset(np.arange(len(Library.packaged())) % 20 == 0)


def regular_entry(phi, psi, letter, length=30, cluster=0):
    chain = build_backbone("A" * length, np.radians(np.tile([phi, psi, 180], (length, 1))))
    return Entry("regular", cluster, chain, letter * length)


def degrees_apart(a, b):
    return np.degrees(np.abs(np.angle(np.exp(1j * (a - b)))))


@pytest.mark.parametrize(("length", "positions"), [(9, 30), (3, 70), (1, 1), (2, 31)])
def test_the_scan_finds_what_brute_force_finds(length, positions):
    generator = np.random.default_rng(length)
    residues, starts = 900, np.arange(0, 901, 100)
    residue_codes = generator.integers(1, 20, residues).astype(np.uint8)
    residue_codes[starts[:-1]] = 0
    states = generator.integers(3, size=residues).astype(np.uint8)
    subject = Subject(
        generator.integers(50, size=residues).astype(np.uint16), residue_codes, states, starts, starts[:-1]
    )
    by_torsion, by_residue = (
        generator.integers(-9999, 9999, (positions + length - 1, n), np.int32) for n in (50, 20)
    )
    by_residue[:, 0] = FORBIDDEN
    noise, quotas = (
        generator.integers(999, size=64, dtype=np.int32),
        generator.integers(1, 9, (positions, 3), np.int32),
    )
    pools = best_windows(subject, by_torsion, by_residue, noise, quotas)
    cells = by_torsion[:, subject.torsion_codes] + by_residue[:, residue_codes]
    windows = np.arange(residues - length + 1)
    for position, state in np.ndindex(quotas.shape):
        scores = sum(cells[position + k, windows + k] for k in range(length)) + noise[windows % 64]
        quota = quotas[position, state]
        expected = np.sort(scores[states[windows + length // 2] == state])[-quota:]
        assert pools.sizes[position, state] == quota
        assert np.sort(pools.scores[position, state, :quota]).tolist() == expected.tolist()
        assert np.sort(scores[pools.windows[position, state, :quota]]).tolist() == expected.tolist()


@pytest.mark.parametrize("length", [1, 2, 3, 4, 8, 9, 10, 128, 129])
def test_shapes_for_any_length(library, length):
    long, short = pick_blind(library, (UBIQUITIN + "XX" + UBIQUITIN)[:length], count=20)
    for fragments, k in ((long, min(9, length)), (short, min(3, length))):
        assert fragments.torsions.shape == (length - k + 1, 20, k, 3)
        assert fragments.torsions.dtype == np.float32
        assert fragments.torsions.flags.c_contiguous
        assert np.isfinite(fragments.torsions).all()


def test_blocks_and_threads_change_nothing(library):
    sequence = UBIQUITIN * 4
    serial, threaded = (pick_blind(library, sequence, Dispatcher(n), 30) for n in (1, 3))
    for one, other in zip(serial, threaded, strict=True):
        np.testing.assert_array_equal(one.torsions, other.torsions)
        np.testing.assert_array_equal(one.torsions[20:96], one.torsions[96:172])  # across a block's edge


def test_cis_peptides_and_phi_suit_the_query_even_against_the_prediction(library):
    guess = local_from_sequence(UBIQUITIN)
    flat = np.full_like(guess.torsions, 1 / 36**2)
    local = LocalStructure(guess.secondary, flat, np.full(len(UBIQUITIN), 0.9, np.float32))
    proline = np.array([letter == "P" for letter in UBIQUITIN + "G"])
    for fragments in pick_fragments(library, UBIQUITIN, local):
        torsions = np.degrees(fragments.torsions).transpose(0, 2, 1, 3)
        residues = np.arange(torsions.shape[0])[:, None] + np.arange(torsions.shape[1])
        omega, phi = np.abs(torsions[..., OMEGA]), torsions[..., PHI][proline[residues]]
        assert omega[~proline[residues + 1]].min() > 150
        assert (omega[proline[residues + 1]] < 30).any()
        assert -100 <= phi.min() <= phi.max() <= -40


def test_a_sharp_prediction_gets_its_own_chain_first_unless_that_is_left_out(library):
    index = int(np.flatnonzero((library.lengths > 80) & (library.lengths < 120))[0])
    sequence, true = library.sequence(index), library.chain_torsions(index)
    centres = np.radians(np.arange(-175, 180, 10))
    phi, psi = (np.exp(10 * np.cos(centres - np.nan_to_num(true[:, k, None]))) for k in (PHI, PSI))
    maps = phi[:, :, None] * psi[:, None, :]
    states = np.eye(3)[library.secondary[library.span(index)]] * 0.85 + 0.05
    local = LocalStructure(
        states, maps / maps.sum(axis=(1, 2), keepdims=True), local_from_sequence(sequence).cis
    )
    windows = np.lib.stride_tricks.sliding_window_view(true, 9, axis=0).transpose(0, 2, 1)[1:-1, None]
    own = pick_fragments(library, sequence, local)[0].torsions[1:-1]
    assert (own[:, :1] == windows).all(axis=(2, 3)).mean() > 0.8
    others = pick_fragments(library.without_clusters([library.clusters[index]]), sequence, local)[0].torsions[
        1:-1
    ]
    assert not (others == windows).all(axis=(2, 3)).any()
    assert degrees_apart(others[:, :10], windows).mean() < 15


def test_quotas_follow_the_predicted_secondary_structure():
    entries = regular_entry(-60, -45, "H", 200), regular_entry(-120, 130, "E", 200, cluster=1)
    guess = local_from_sequence("A" * 9)
    local = LocalStructure(np.tile([0.75, 0.25, 0], (9, 1)), guess.torsions, guess.cis)
    long, _ = pick_fragments(Library.from_entries(entries), "A" * 9, local, count=100)
    assert (long.torsions[0, :, 4, PSI] > 0).sum() == 25


def test_copies_in_one_cluster_do_not_crowd_out_other_shapes():
    def other_share(clusters):
        copies = [regular_entry(-60, -45, "H", 11, cluster) for cluster in clusters]
        entries = [*copies, regular_entry(60, -130, "H", 11, 99)]
        long, _ = pick_blind(Library.from_entries(entries), "A" * 9, count=10)
        return (long.torsions[0, :, 4, PHI] > 0).mean()

    assert other_share([0] * 50) == 0.5
    assert other_share(range(50)) == 0


def test_a_tiny_library_repeats_its_fragments_or_says_what_it_lacks():
    strand = Library.from_entries([regular_entry(-120, 130, "E", 12)])
    long, _ = pick_blind(strand, "MQIFVKTLTGK")
    assert degrees_apart(long.torsions, np.radians([-120, 130, 180])).max() < 1
    with pytest.raises(InputError, match=r"no fragment that fits TGP \(positions 9-11"):
        pick_blind(strand, "MQIFVKTLTGP")


def test_the_sequence_alone_knows_its_residues():
    local = local_from_sequence("EEAAKKLLEEAAKGPNGTYTVTVTVNXP")
    np.testing.assert_allclose(local.torsions.sum(axis=(1, 2)), 1, rtol=1e-5)
    assert local.torsions.min() > 0
    assert local.secondary[[6, 14, 22]].argmax(axis=1).tolist() == [0, 2, 1]
    positive_phi = local.torsions[:, 18:].sum(axis=(1, 2))
    assert positive_phi[16] > 0.4 > 0.02 > positive_phi[22]
    assert 0.03 < local.cis[14] < 0.08
    assert local.cis[6] < 0.002
