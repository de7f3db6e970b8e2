import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from funnelfold.evidence.domains import Region, find_domains, find_regions
from funnelfold.evidence.domains.cuts import FEW, ContactMap, _Sums
from funnelfold.evidence.domains.membrane import membrane_helices, signal_peptide
from funnelfold.evidence.secondary import predict_local
from funnelfold.protein.residues import ALPHABET
from funnelfold.scores.contacts import contact_points

UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
# The disordered linker of E. coli's single-strand binding protein.
TAIL = "GRQGGGAPAGGNIGGGQPQGGWGQPQQPQGGNQFSGGAQSRPQQSAPAAPSNEPP"
RHODOPSIN = (
    "MNGTEGPNFYVPFSNKTGVVRSPFEAPQYYLAEPWQFSMLAAYMFLLIMLGFPINFLTLYVTVQHKKLRTPLNYILLNLAVADLFMVFGGFTTTLYTSLH"
    "GYFVFGPTGCNLEGFFATLGGEIALWSLVVLAIERYVVVCKPMSNFRFGENHAIMGVAFTWVMALACAAPPLVGWSRYIPEGMQCSCGIDYYTPHEETNN"
    "ESFVIYMFVVHFIIPLIVIFFCYGQLVFTVKEAAAQQQESATTQKAEKEVTRMVIIMVIAFLICWLPYAGVAFYIFTHQG"
)
SIGNALS = {
    "insulin": "MALWMRLLPLLALLALWGPDPAAA",
    "lysozyme": "MRSLLILVLCFLPLAALG",
    "pectate lyase": "MKYLLPTAAAGLLLLAAQPAMA",
    "alkaline phosphatase": "MKQSTIALALLPLLFTPVTKA",
    "interleukin 2": "MYRMQLLSCIALSLALVTNS",
}


@pytest.fixture(scope="module")
def fold(protein):
    points = contact_points(protein)
    return protein.sequence, 0.9 * (cdist(points, points) < 8).astype(np.float32)


def unknown(sequence):
    return sequence, np.zeros((len(sequence),) * 2, np.float32)


def chain(*pieces):
    sequence = "".join(letters for letters, _ in pieces)
    return sequence, predict_local(sequence), block_diag(*(contacts for _, contacts in pieces))


def edges(domains):
    return (np.flatnonzero(np.diff(domains.labels)) + 1).tolist()


def by_coverage(copies, *templates):
    sequence = UBIQUITIN * copies
    masks = [np.isin(np.arange(len(sequence)), aligned) for aligned in templates]
    return find_domains(sequence, predict_local(sequence), covered=masks)


@pytest.mark.parametrize("copies", [1, 2, 5, 16])
def test_folds_in_a_row_are_a_domain_each(fold, copies):
    size = len(fold[0])
    found = find_domains(*chain(*[fold] * copies))
    assert edges(found) == pytest.approx([size * k for k in range(1, copies)], abs=4)
    assert len(found) == copies


@pytest.mark.parametrize("inserts", [1, 2])
def test_a_domain_around_others_is_one(fold, inserts):
    sequence, _, contacts = chain(*[fold] * (1 + inserts))
    size, place = len(fold[0]), 36
    order = np.r_[:place, size : len(sequence), place:size]
    sequence = "".join(sequence[k] for k in order)
    found = find_domains(sequence, predict_local(sequence), contacts[np.ix_(order, order)])
    assert (len(found), len(found.segments(0))) == (1 + inserts, 2)
    assert edges(found) == pytest.approx([place + size * k for k in range(inserts + 1)], abs=4)


def test_pieces_of_one_fold_are_merged_again(fold):
    _, local, contacts = chain(fold, fold)
    size = len(fold[0])
    parts = ContactMap.of(contacts, local).merged([np.r_[:36], np.r_[size : 2 * size], np.r_[36:size]])
    assert [part.tolist() for part in parts] == [list(range(size)), list(range(size, 2 * size))]


@given(st.integers(0, 20), st.integers(0, 20))
def test_running_sums_count_the_contacts_of_a_cut(start, size):
    upper = np.triu(np.random.default_rng(0).random((40, 40)), 1)
    inside = np.isin(np.arange(40), range(start, start + size))
    counts = [upper[side][:, side].sum() for side in (inside, ~inside)]
    expected = np.array([*counts, upper.sum() - sum(counts)]) + FEW
    assert _Sums(upper + upper.T)(np.array(start), np.array(start + size)) == pytest.approx(expected)


@pytest.mark.parametrize("with_contacts", [True, False])
def test_tails_are_pointed_out_and_make_no_domain(fold, with_contacts):
    signal, tail = SIGNALS["insulin"], TAIL * 3
    sequence, local, contacts = chain(unknown(signal + tail), fold, unknown(tail))
    known = sequence, local, contacts if with_contacts else None
    assert len(find_domains(*known)) == 1
    first, before, after = find_regions(*known)
    assert first == Region("signal peptide", 0, len(signal))
    assert before == ("disordered tail", len(signal), pytest.approx(len(signal + tail), abs=8))
    assert after == ("disordered tail", pytest.approx(len(sequence) - len(tail), abs=8), len(sequence))


def test_a_long_linker_is_shared_by_its_neighbours(fold):
    known = chain(fold, unknown(TAIL * 2), fold)
    assert edges(find_domains(*known)) == pytest.approx([len(fold[0]) + len(TAIL)], abs=8)
    assert find_regions(*known) == []


def test_a_blank_map_falls_back_on_coverage_and_then_on_the_sequence():
    sequence, local, contacts = chain(unknown(UBIQUITIN * 6))
    found = find_domains(sequence, local, contacts, [np.arange(len(sequence)) < 152])
    assert found.segments(0) == [slice(0, 152)]
    assert len(found) > 2 and np.bincount(found.labels).max() <= 250


def test_a_fold_is_cut_from_a_stretch_that_the_map_does_not_know(fold):
    found = find_domains(*chain(fold, unknown(UBIQUITIN * 4)))
    assert edges(found)[0] == pytest.approx(len(fold[0]), abs=8)
    assert np.bincount(found.labels).max() <= 250


def test_contacts_outrank_coverage(fold):
    sequence, local, contacts = chain(fold, fold)
    assert len(find_domains(sequence, local, contacts, [np.ones(len(sequence), bool)])) == 2


@pytest.mark.parametrize(
    ("copies", "templates", "expected"),
    [
        (3, [], "1-228"),
        (5, [np.r_[:380]], "1-380"),
        (2, [np.r_[:102]], "1-152"),  # 50 uncovered
        (2, [np.r_[:101]], "1-101;102-152"),
        (2, [np.r_[80:152], np.r_[:70]], "1-75;76-152"),
        (2, [np.r_[:5, 9:20, 24:30, 33:152]], "1-152"),
        (3, [np.r_[:60, 140:228]], "1-60,141-228;61-140"),
        (3, [np.r_[:60, 100:228], np.r_[60:100]], "1-60,101-228;61-100"),
        (3, [np.r_[:100, 160:163]], "1-100;101-228"),  # three stray residues
    ],
)
def test_the_rules_of_coverage(copies, templates, expected):
    assert by_coverage(copies, *templates).text() == expected


def test_long_uncovered_stretches_are_split_until_none_is_over_250():
    sizes = np.bincount(by_coverage(32).labels)
    assert sizes.min() >= 40 and sizes.max() <= 250


@settings(max_examples=30)
@given(st.text(ALPHABET, min_size=1, max_size=40), st.integers(1, 12), st.sampled_from([None, 0, 0.3, 1]))
def test_any_sequence_is_divided(unit, copies, level):
    sequence = unit * copies
    contacts = None if level is None else np.full((len(sequence),) * 2, level, np.float32)
    known = sequence, predict_local(sequence), contacts
    assert len(find_domains(*known).labels) == len(sequence)
    assert all(0 <= region.start < region.stop <= len(sequence) for region in find_regions(*known))


@pytest.mark.parametrize("name", SIGNALS)
def test_known_signal_peptides(name):
    assert signal_peptide(SIGNALS[name] + "KEDPKLEDKEPKD" + UBIQUITIN) == len(SIGNALS[name])


def test_a_signal_anchor_is_a_membrane_helix():
    neuraminidase = "MNPNQKIITIGSICLVVGLISLILQIGNIISIWISHSIQTGSQNHTGICNQNIITYKN"
    assert signal_peptide(neuraminidase) == 0
    assert membrane_helices(neuraminidase)[0].start < 15


def test_the_first_six_helices_of_rhodopsin():
    middles = [48, 85, 122, 162, 213, 263]
    found = [(helix.start + helix.stop) / 2 for helix in membrane_helices(RHODOPSIN)]
    assert found == pytest.approx(middles, abs=5)


def test_a_soluble_fold_has_no_regions():
    assert find_regions(UBIQUITIN, predict_local(UBIQUITIN)) == []
