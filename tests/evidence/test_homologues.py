import gzip
from importlib.resources import files

import numpy as np
import pyhmmer
import pytest
from pyhmmer import easel

from funnelfold.errors import InputError
from funnelfold.evidence import homologues
from funnelfold.evidence.homologues import choose_homologues, search_database
from funnelfold.formats import database
from funnelfold.parallel import Dispatcher
from funnelfold.progress import Progress
from funnelfold.protein.msa import Msa
from funnelfold.protein.residues import AMINO_ACIDS, residue_types

UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"


def mutated(random, sequence, share):
    return "".join(random.choice(list(AMINO_ACIDS)) if random.random() < share else old for old in sequence)


def fasta(sequences):
    return "".join(f">s{number} a protein\n{each}\n" for number, each in enumerate(sequences))


@pytest.fixture
def search(tmp_path):
    def run(content, *dispatcher):
        path = tmp_path / "proteins.fasta"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return search_database(UBIQUITIN, path, *dispatcher)

    return run


@pytest.fixture(scope="module")
def drifting():
    """Ten lineages that drift away from the query in four steps, among unrelated proteins."""
    random = np.random.default_rng(0)
    sequences = [UBIQUITIN] * 10
    for index in range(40):
        sequences.append(mutated(random, sequences[index], 0.33))
    return fasta(sequences[10:] + [mutated(random, UBIQUITIN, 1) for _ in range(100)])


def test_a_proteome_gives_what_jackhmmer_finds():
    data, amino = files("pyhmmer") / "tests/data/seqs/938293.PRJEB85.HG003687.faa", easel.Alphabet.amino()
    with easel.SequenceFile(str(data), digital=True, alphabet=amino) as file:
        proteins = file.read_block()
    query = next(each for each in proteins if each.name.endswith("HG003688_10")).textize().sequence[:-1]
    digital = easel.TextSequence(name="query", sequence=query).digitize(amino)
    (theirs,) = pyhmmer.jackhmmer([digital], proteins, max_iterations=3, cpus=1)
    expected = np.array([residue_types(row.upper()) for row in theirs.msa.textize().alignment])
    expected = expected[:, expected[0] != 20]
    rows = search_database(query, data).rows
    assert len(rows) == len(expected) > 3
    assert min((rows == row).mean(axis=1).max() for row in expected) > 0.9


def test_hits_lie_in_the_columns_of_the_query(search):
    inserted = "GSHM" + UBIQUITIN[:40] + "WW*W" + UBIQUITIN[40:] + "*"
    deleted = UBIQUITIN[:32] + UBIQUITIN[36:]
    rows = search(fasta([inserted, deleted, UBIQUITIN[20:]])).rows
    expected = [UBIQUITIN, UBIQUITIN, UBIQUITIN[:32] + "----" + UBIQUITIN[36:], "-" * 20 + UBIQUITIN[20:]]
    assert rows.tolist() == [residue_types(row).tolist() for row in expected]


def test_later_rounds_find_more_relatives(search, drifting, monkeypatch):
    found = len(search(drifting).rows)
    monkeypatch.setattr(homologues, "ROUNDS", 1)
    assert 15 < len(search(drifting).rows) < found <= 41


def test_blocks_threads_and_the_form_of_the_file_change_nothing(search, drifting, monkeypatch):
    class Seen(Progress):
        def update(self, task, done, total):
            steps.append((done, total))

    expected, steps = search(drifting).rows, []
    monkeypatch.setattr(database, "BLOCK", 2000)
    untidy = "\ufeff# made by hand\n\n" + drifting.lower().replace("kt", "k-\n12 t") + ">é\n"
    packed = gzip.compress(untidy.replace("\n", "\r\n").encode())
    assert np.array_equal(search(packed, Dispatcher(3, Seen())).rows, expected)
    assert len(steps) > 10 and steps[-1] == (100, 100)


def test_no_hit_leaves_the_query_alone(search):
    msa = search(fasta([UBIQUITIN[::-1]]))
    assert (msa.sequence, msa.rows.shape) == (UBIQUITIN, (1, 76))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no sequence"),
        (">a\n>b\n", "no sequence"),
        ("HEADER    PROTEIN\nATOM", "not a FASTA"),
        (fasta(["ACGTTGCANACG" * 9]), "DNA"),
        (fasta(["ACGT" * 30_000]), "100,000 residues"),
        (fasta(["ACGT" * 600_000]), "100,000 residues"),
        (fasta([UBIQUITIN, "MK?V"]), r"'s1', position 3: '\?'"),
        (gzip.compress(fasta([UBIQUITIN]).encode())[:-12], "cut short"),
    ],
    ids=range(8),
)
def test_refusals(search, text, message):
    with pytest.raises(InputError, match=f"proteins.fasta: .*{message}"):
        search(text)


def test_chosen_homologues_are_whole_distinct_and_typical():
    random = np.random.default_rng(0)
    first, second, stray = (mutated(random, UBIQUITIN, share) for share in (0.55, 0.65, 1))
    rows = [UBIQUITIN, stray, "A" + UBIQUITIN[1:], "-" * 40 + first[40:], first, first, "----" + second[4:]]
    msa = Msa(UBIQUITIN, np.stack([residue_types(row) for row in rows]))
    assert choose_homologues(msa, 9) == [first, UBIQUITIN[:4] + second[4:], stray]
    assert choose_homologues(msa, 1) == [first]
    assert choose_homologues(Msa(UBIQUITIN, msa.rows[:1]), 3) == []
