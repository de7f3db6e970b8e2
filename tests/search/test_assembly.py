from dataclasses import replace

import numpy as np
import pytest

from funnelfold.evidence.guides import make_guides
from funnelfold.library.fragments import pick_fragments
from funnelfold.library.library import Library
from funnelfold.library.propensities import local_from_sequence
from funnelfold.parallel import SERIAL, Dispatcher
from funnelfold.protein.domains import Domains
from funnelfold.protein.geometry import backbone_torsions, build_backbone
from funnelfold.protein.restraints import NO_RESTRAINTS, lorentz_contacts
from funnelfold.protein.superposition import rmsd_matrix, superpose
from funnelfold.search.annealing import Decoy
from funnelfold.search.assembly import BRIDGE, Assembler, Piece, folded_residues
from funnelfold.search.schedule import Problem

LINKER = np.tile(np.radians([-75, 145, 180], dtype=np.float32), (6, 1))


@pytest.fixture(scope="module")
def chain(protein):
    """Two copies of a domain, and the problem of folding them."""
    own = np.nan_to_num(backbone_torsions(protein), nan=np.pi)
    sequence, torsions = protein.sequence + "GSGSGS" + protein.sequence, np.vstack([own, LINKER, own])
    local, library = local_from_sequence(sequence), Library.packaged()
    long, short = pick_fragments(library.subset(np.arange(len(library)) % 50 == 0), sequence, local, count=30)
    return torsions, Problem(sequence, long.torsions, short.torsions, NO_RESTRAINTS, local)


def assembler(problem, torsions, labels):
    """Each domain's one model is the truth, but for the torsions beside its boundaries."""
    domains, native, pieces = Domains(labels), build_backbone(problem.sequence, torsions), []
    spoilt = torsions.copy()
    for boundary in np.flatnonzero(np.diff(labels)):
        spoilt[boundary - 1 : boundary + 3, :2] = np.radians([-60, -45])
    for domain in range(len(domains)):
        residues = folded_residues(domains, domain)
        model = Decoy(spoilt[residues], native.ca[residues], 0.0)
        pieces.append(Piece([model], [model] * 4))
    return Assembler(problem, domains, pieces), native.ca


def test_segments_are_bridged_by_the_ends_of_what_lies_between():
    domains = Domains(np.repeat([0, 1, 0, 2, 0], [20, 50, 20, 5, 10]))
    assert folded_residues(domains, 0).tolist() == [*range(20 + BRIDGE), *range(70 - BRIDGE, 105)]
    assert folded_residues(domains, 1).tolist() == list(range(20, 70))


def test_a_part_keeps_only_its_own_restraints_under_new_numbers(chain):
    problem = chain[1]
    contacts = lorentz_contacts(problem.sequence, np.array([[2, 90], [10, 40], [22, 95], [85, 99]]))
    residues = np.r_[0:25, 80:100]
    part = replace(problem, restraints=contacts).part(residues, (residues < 20) | (residues > 24))
    assert part.restraints.residues.tolist() == [[2, 35], [30, 44]]
    assert part.sequence == problem.sequence[:25] + problem.sequence[80:100]
    assert np.array_equal(part.long_fragments[30], problem.long_fragments[85])
    assert (len(part.long_fragments), len(part.short_fragments)) == (37, 43)


def test_restraints_between_domains_fix_the_arrangement(chain, protein, true_geometry):
    torsions, problem = chain
    guides = make_guides(true_geometry(build_backbone(problem.sequence, torsions)))
    joiner, native = assembler(replace(problem, guides=guides), torsions, np.repeat([0, 1], len(protein) + 3))
    one, two = (joiner.combine(100, 5, np.random.default_rng(0), Dispatcher(n)) for n in (1, 2))
    assert len(one) == 5
    assert superpose(one[0].ca, native).rmsd < 2
    assert np.array_equal(one[0].torsions, two[0].torsions)
    assert np.array_equal(one[0].torsions[~joiner.linkers], torsions[~joiner.linkers])


def test_without_them_the_witnesses_disagree_and_the_domains_do_not_overlap(chain, protein):
    joiner, _ = assembler(chain[1], chain[0], np.repeat([0, 1], len(protein) + 3))
    ca = np.stack([each.ca for each in joiner.witnesses(np.random.default_rng(0), SERIAL)])
    assert rmsd_matrix(ca).max() > 6
    first, second = ca[:, : len(protein), None], ca[:, None, -len(protein) :]
    assert np.linalg.norm(first - second, axis=-1).min() > 3


def test_a_domain_of_two_segments_closes_around_an_insertion(chain, protein):
    torsions, problem = chain
    labels = np.repeat([0, 1, 0, 2], [30, 14, len(protein) - 41, len(protein) + 3])
    joiner, native = assembler(problem, torsions, labels)
    best, core = joiner.combine(200, 5, np.random.default_rng(0), SERIAL)[0], (labels == 0) & ~joiner.linkers
    assert superpose(best.ca[core], native[core]).rmsd < 1.5
