import gzip
from dataclasses import replace

import numpy as np
import pytest

from funnelfold.errors import InputError
from funnelfold.formats.hhr import read_hhr
from funnelfold.formats.pdb import pdb_text
from funnelfold.parallel import SERIAL
from funnelfold.protein.residues import CA
from funnelfold.templates.given import read_given
from funnelfold.templates.search import TemplateSearch
from funnelfold.templates.template import residues_of

OWN_ONLY = TemplateSearch(None, 1, 0.4, SERIAL)


def hhr_text(*hits, width=40):
    lines = ["Query         q a protein", "Match_columns 72", "", " No Hit   Prob E-value", ""]
    for number, (name, start, query, template) in enumerate(hits, 1):
        lines += [f"No {number}", f">{name} a relative", "Probab=97.50  E-value=1e-09  Score=50.1", ""]
        for k in range(0, len(query), width):
            upper, lower, first = (
                query[k : k + width],
                template[k : k + width],
                start + len(query[:k].replace("-", "")),
            )
            lines += [
                f"Q ss_pred             {'C' * len(upper)}",
                f"Q q               {first:3d} {upper}  999 (72)",
                f"Q Consensus       {first:3d} {upper.lower()}  999 (72)",
                f"T Consensus         1 {lower.lower()}  999 (99)",
                f"T {name:16s}  1 {lower}  999 (99)",
                f"T ss_dssp             {'H' * len(upper)}",
                "",
            ]
    return "\n".join([*lines, "Done!\n"])


def saved(folder, name, content):
    (folder / name).write_text(content if isinstance(content, str) else pdb_text(content, "template"))
    return folder / name


def test_the_same_protein_is_matched_exactly_across_absent_residues(tmp_path, protein, library, probe_of):
    kept, sequence = np.r_[2:30, 36:70], "MGSSHHHHHH" + protein.sequence
    given = read_given([saved(tmp_path, "own.pdb", residues_of(protein, kept))], sequence, library)
    (choice,) = OWN_ONLY.find(probe_of(sequence), given)
    assert choice.hit.query.tolist() == (kept + 10).tolist()
    assert choice.hit.insistence > 0.9


def test_a_relative_is_threaded_and_an_unrelated_protein_is_refused(
    tmp_path, protein, library, probe_of, mutated
):
    sequence = mutated(protein.sequence, 0.55)
    (choice,) = OWN_ONLY.find(
        probe_of(sequence), read_given([saved(tmp_path, "a.pdb", protein)], sequence, library)
    )
    assert (choice.hit.query == choice.hit.subject).sum() > 55
    assert choice.hit.insistence >= 0.5
    unrelated = read_given([saved(tmp_path, "b.pdb", library.structure(3))], sequence, library)
    with pytest.raises(InputError, match=r"b\.pdb cannot be aligned"):
        OWN_ONLY.find(probe_of(sequence), unrelated)


def test_a_trace_of_ca_atoms_is_refused(tmp_path, protein, library):
    trace = np.full_like(protein.coordinates, np.nan)
    trace[:, CA] = protein.ca
    with pytest.raises(InputError, match="N, CA, C and O"):
        read_given(
            [saved(tmp_path, "ca.pdb", replace(protein, coordinates=trace))], protein.sequence, library
        )


def test_hhsearch_hits_are_found_by_sequence_and_keep_their_alignment(
    tmp_path, protein, library, probe_of, mutated
):
    own, sequence = protein.sequence, mutated(protein.sequence, 0.6)
    text = hhr_text(
        ("9xyz_A", 1, sequence[:30], "W" * 30),
        ("any|name", 3, sequence[2:20] + "--" + sequence[20:60], own[2:62]),
    )
    (tmp_path / "odd.txt").write_bytes(gzip.compress(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()))
    given = read_given([tmp_path / "odd.txt"], sequence, library)
    (hit,) = given.alignments
    assert (hit.template.name, hit.score, given.not_found) == ("1cc8A", 97.5, ("9xyz_A",))
    assert (hit.query.tolist(), hit.subject.tolist()) == (list(range(2, 60)), [*range(2, 20), *range(22, 62)])
    assert OWN_ONLY.find(probe_of(sequence), given)[0].hit.template.name == "1cc8A"
    both = read_given([tmp_path / "odd.txt", saved(tmp_path, "own.pdb", protein)], sequence, library)
    (choice,) = OWN_ONLY.find(probe_of(sequence), both)
    assert (choice.hit.template.name, choice.hit.subject.tolist()) == ("own.pdb:A", hit.subject.tolist())


def test_results_without_a_known_structure_are_refused(tmp_path, protein, library):
    path = saved(tmp_path, "a.hhr", hhr_text(("9xyz_A", 1, protein.sequence[:30], "W" * 30)))
    with pytest.raises(InputError, match="none of its hits, such as 9xyz_A"):
        read_given([path], protein.sequence, library)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (hhr_text(), "holds no alignments"),
        (hhr_text(("t", 1, "ACDW", "ACDE")), "hit 1: its query has W at position 4"),
        (hhr_text(("t", 3, "DEFGHIKL", "DEFGHIKL")), "runs past the 8 residues"),
        (hhr_text(("t", 1, "ACDE", "ACDE")).split("T Consensus")[0], "cut short"),
    ],
)
def test_a_result_for_another_sequence_or_a_damaged_one_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_hhr(saved(tmp_path, "a.hhr", text), "ACDEFGHI")
