import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from funnelfold.energy.all_atom import pairs, parameters
from funnelfold.energy.all_atom.molecule import OMEGA_STIFFNESS, TERMS, build_molecule
from funnelfold.energy.all_atom.torsion_tables import torsion_tables
from funnelfold.energy.all_atom.total import allocate_scratch, energy_parts, evaluate
from funnelfold.protein import topology
from funnelfold.protein.geometry import build_backbone
from funnelfold.protein.residues import ALPHABET, CA, CB, C, N, O
from funnelfold.protein.restraints import KNOT_DISTANCES, NO_RESTRAINTS, Restraints
from funnelfold.protein.structure import Structure
from funnelfold.search.completion import complete
from funnelfold.search.rotamers import build_side_chains

HELIX = (-63, -42, 180)
NO_DISULFIDES = np.empty((0, 2), int)
PAIR_FIELDS = {
    "repulsion": "radius",
    "solvation": "desolvation",
    "electrostatics": "charge",
    "hydrogen_bonds": "strength",
}


def chain(sequence, torsions):
    return complete(
        build_backbone(sequence, np.radians(np.broadcast_to(torsions, (len(sequence), 3))))
    ).structure


def parts_of(structure, restraints=NO_RESTRAINTS):
    return energy_parts(*build_molecule(structure, NO_DISULFIDES, restraints))


@pytest.fixture(scope="module")
def tangle():
    """A shaken helix of every residue type, with clashes, a strained disulfide and restraints."""
    rng = np.random.default_rng(0)
    sequence = "CAAC" + ALPHABET + "DKSE"
    structure = chain(sequence, HELIX + rng.normal(0, 6, (len(sequence), 3)))
    curves = np.outer([0.5, -1, 2], KNOT_DISTANCES).astype(np.float32)
    restraints = Restraints(np.int32([[0, 9], [3, 24], [5, 20]]), np.full((3, 2), CB, np.int32), curves)
    molecule, xyz = build_molecule(structure, np.array([[0, 3]]), restraints)
    return molecule, (xyz - xyz.mean(axis=0) + rng.normal(0, 0.08, xyz.shape)).astype(np.float32)


def run(molecule, xyz, tables=None, repulsion=1.0):
    gradient, parts = np.empty_like(xyz), np.empty(len(TERMS))
    total = evaluate(
        molecule, tables or torsion_tables(), xyz, repulsion, gradient, parts, allocate_scratch(molecule)
    )
    return total, gradient, dict(zip(TERMS, parts, strict=True))


def without(molecule, term):
    """A molecule and tables in which one term is constant."""
    atoms, tables = molecule.atoms.copy(), torsion_tables()
    if term in PAIR_FIELDS:
        atoms[PAIR_FIELDS[term]] = 0
    elif term == "attraction":  # solvation is desolvation times volume, and so stays
        atoms["volume"] *= 1e-4
        atoms["desolvation"] *= 1e4
    elif term == "ramachandran":
        tables = tables._replace(ramachandran=0 * tables.ramachandran)
    elif term == "rotamers":
        tables = tables._replace(shares=0 * tables.shares)
    return molecule._replace(
        atoms=atoms,
        torsions=molecule.torsions[molecule.torsions["term"] != TERMS.index(term)],
        bridges=molecule.bridges[: 0 if term == "disulfides" else None],
        close_pairs=molecule.close_pairs[: 0 if term == "crowding" else None],
        curves=molecule.curves * (term != "restraints"),
    ), tables


@pytest.mark.parametrize("term", TERMS)
def test_gradient_matches_finite_differences(tangle, term):
    molecule, xyz = tangle
    if term == "repulsion":  # crowding has the same radii
        molecule, _ = without(molecule, "crowding")
    rest, tables = without(molecule, term)
    gradient = run(molecule, xyz)[1] - run(rest, xyz, tables)[1]
    assert np.linalg.norm(gradient) > 0.1
    for seed in range(3):
        direction = np.sign(gradient) * np.random.default_rng(seed).uniform(-0.5, 1, xyz.shape)
        ahead, behind = (run(molecule, np.float32(xyz + step * direction))[2][term] for step in (5e-4, -5e-4))
        assert (ahead - behind) / 1e-3 == pytest.approx((gradient * direction).sum(), rel=5e-3)


def test_parts_sum_to_the_total_and_survive_a_rigid_motion(tangle):
    molecule, xyz = tangle
    total, _, parts = run(molecule, xyz)
    assert total == pytest.approx(sum(parts.values()))
    moved = Rotation.from_rotvec([1, -2, 0.5]).apply(xyz) + np.array([30, -12, 7])
    assert energy_parts(molecule, moved.astype(np.float32, order="C")) == pytest.approx(
        parts, rel=1e-4, abs=1e-3
    )


def dense_pair_terms(molecule, xyz):
    """Every pair at once, with exclusions from shortest paths in the bond graph."""
    atoms, residues, index = molecule.atoms, molecule.residues, molecule.slots
    owners = np.arange(len(residues)).repeat(residues["stop"] - residues["start"])
    kinds, slots = residues["amino_acid"][owners], atoms["slot"]
    graph = topology.BONDED[kinds[:, None], slots[:, None], slots] & (owners[:, None] == owners)
    graph[index[:-1, C], index[1:, N]] = True
    riding = topology.IS_HYDROGEN[kinds, slots] | (slots == O)
    stand_in = index[owners, np.where(riding, topology.PARENT[kinds, slots], slots)]
    bridged = residues["partner"] != np.arange(len(residues))
    graph[index[bridged, topology.SULFUR], index[residues["partner"][bridged], topology.SULFUR]] = True
    bonds = shortest_path(graph, directed=False, unweighted=True)[np.ix_(stand_in, stand_in)]
    a, b = np.nonzero((bonds >= 4) & (owners[:, None] < owners))
    distance, first, second = cdist(xyz, xyz)[a, b], atoms[a], atoms[b]
    allowance = first["gives"] * second["takes"] + first["takes"] * second["gives"]
    overlap = np.maximum(first["radius"] + second["radius"] - allowance - distance, 0)
    cube = np.where(overlap < pairs.KNEE, overlap**3, pairs.KNEE**2 * (3 * overlap - 2 * pairs.KNEE))
    t = np.clip((parameters.CUTOFF - distance) / 2, 0, 1)
    buried = 3 * t**2 - 2 * t**3
    return {
        "repulsion": pairs.STIFFNESS * cube.sum(),
        "attraction": -buried @ (first["volume"] * second["volume"]),
        "solvation": buried
        @ (first["desolvation"] * second["volume"] + first["volume"] * second["desolvation"]),
        "electrostatics": np.maximum(1 - distance / parameters.CUTOFF, 0) ** 3
        @ (first["charge"] * second["charge"]),
    }


@pytest.mark.parametrize("size", [1, 0.3], ids=["as built", "crushed until tiles overflow"])
def test_pair_terms_match_a_dense_twin(tangle, size):
    molecule, xyz = tangle
    xyz = xyz * np.float32(size)
    expected, parts = dense_pair_terms(molecule, xyz), energy_parts(molecule, xyz)
    assert {term: parts[term] for term in expected} == pytest.approx(expected, rel=1e-3)


def test_residues_carry_their_formal_charges():
    scale = parameters.fitted_weights()["electrostatics"] ** 0.5
    charges = parameters.fitted_atoms()["charge"].sum(axis=1) / scale
    assert charges == pytest.approx([(letter in "KR") - (letter in "DE") for letter in ALPHABET], abs=1e-6)


def test_a_helix_has_one_hydrogen_bond_for_each_residue_after_the_fourth():
    weights = parameters.fitted_weights()
    ideal = -(weights["bond_main_nitrogen"] + weights["bond_main_oxygen"])
    assert 0.7 < parts_of(chain("A" * 14, HELIX))["hydrogen_bonds"] / (10 * ideal) <= 1
    assert parts_of(chain("A" * 14, (-120, 130, 180)))["hydrogen_bonds"] == 0


@pytest.mark.parametrize(("omega", "twist"), [(180, 0), (160, 20), (0, 0), (-30, 30)])
def test_omega_is_held_to_the_nearer_plane(omega, twist):
    expected = OMEGA_STIFFNESS * (1 - np.cos(np.radians(twist)))
    assert parts_of(chain("AP", (-70, 150, omega)))["omega"] == pytest.approx(expected, abs=1e-3)


def test_only_glycine_is_at_ease_at_positive_phi():
    glycine, valine = (parts_of(chain(f"A{letter}A", (80, 10, 180)))["ramachandran"] for letter in "GV")
    assert valine > glycine + 3


def test_rotamer_preferences_follow_the_backbone():
    def best_chi(phi, psi):
        structure, energies = chain("AVA", (phi, psi, 180)), {}
        for chi in (60, 120, 180, 300):
            chosen = np.isfinite(structure.coordinates[..., 0])
            build_side_chains(
                structure.coordinates, structure.types, np.full((3, 4), np.radians(chi)), chosen
            )
            energies[chi] = parts_of(structure)["rotamers"]
        assert max(energies, key=energies.get) == 120  # eclipsed
        return min(energies, key=energies.get)

    assert (best_chi(-63, -42), best_chi(-120, 125), best_chi(-130, 165)) == (180, 180, 300)


def test_a_restraint_on_an_absent_cb_falls_on_ca():
    structure = chain("XAAAG", HELIX)
    restraints = Restraints(np.int32([[0, 4]]), np.int32([[CB, CB]]), np.float32([2 * KNOT_DISTANCES]))
    distance = np.linalg.norm(structure.coordinates[0, CA] - structure.coordinates[4, CA])
    assert parts_of(structure, restraints)["restraints"] == pytest.approx(2 * distance, rel=1e-5)


def test_segments_far_apart_do_not_interact():
    alone = chain("MKWDE", HELIX)
    both = Structure.numbered("MKWDE" * 2, np.concatenate([alone.coordinates, alone.coordinates + 40]))
    assert parts_of(both) == pytest.approx(
        {term: 2 * part for term, part in parts_of(alone).items()}, abs=0.01
    )
