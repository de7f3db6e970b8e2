"""Secondary structure from backbone hydrogen bonds: a re-implementation of DSSP (Kabsch and Sander 1983)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from funnelfold.protein.local_structure import SECONDARY_STATES
from funnelfold.protein.residues import CA, PROLINE, C, N, O
from funnelfold.protein.structure import Structure

COUPLING = 27.888  # kcal Å / mol: the partial charges of C=O and N-H, times Coulomb's constant
WEAKEST_BOND = -0.5  # kcal/mol
BOND_REACH = 9.0  # Å between CA atoms
BONDS_PER_DONOR = 2
LEAST_BEND = np.radians(70)

Bonds = set[tuple[int, int]]  # (residue of the C=O, residue of the N-H)
Indices = NDArray[np.integer]

_STATE_OF_BYTE = np.full(256, SECONDARY_STATES.index("C"), np.uint8)
_STATE_OF_BYTE[list(b"HGI")] = SECONDARY_STATES.index("H")
_STATE_OF_BYTE[list(b"EB")] = SECONDARY_STATES.index("E")


def three_states(dssp: str) -> NDArray[np.uint8]:
    """The index in `SECONDARY_STATES` of each DSSP letter."""
    return _STATE_OF_BYTE[np.frombuffer(dssp.encode("ascii"), np.uint8)]


def assign_dssp(structure: Structure) -> str:
    """A letter a residue: H, G, I (helices), E (ladder), B (lone bridge), T (turn), S (bend) or C."""
    pieces = np.append(0, np.cumsum(~structure.bonded_to_next[:-1]))  # equal within an unbroken stretch
    bonds = _hydrogen_bonds(structure)
    states = np.full(len(structure), "C")
    for ladder in _join_bulges(_ladders(bonds, pieces), pieces):
        for first, last in (ladder.one, ladder.other):
            strand = states[first : last + 1]
            strand[strand != "E"] = "E" if ladder.one[1] > ladder.one[0] else "B"
    turns = {n: {i for i, j in bonds if j == i + n and pieces[i] == pieces[j]} for n in (3, 4, 5)}
    for n, letter, replaceable in ((4, "H", "CEBH"), (3, "G", "CG"), (5, "I", "CHI")):
        for i in turns[n]:
            if i - 1 in turns[n] and set(states[i : i + n]) <= set(replaceable):
                states[i : i + n] = letter
    for n, starts in turns.items():
        for i in starts:
            inside = states[i + 1 : i + n]
            inside[inside == "C"] = "T"
    states[(states == "C") & _bends(structure, pieces)] = "S"
    return "".join(states)


def _hydrogen_bonds(structure: Structure) -> Bonds:
    from scipy.spatial import KDTree

    n, ca, c, o = (structure.coordinates[:, slot] for slot in (N, CA, C, O))
    placed = np.flatnonzero(np.isfinite(ca).all(axis=1))
    pairs = placed[KDTree(ca[placed]).query_pairs(BOND_REACH, output_type="ndarray")]
    acceptor, donor = np.concatenate((pairs, pairs[:, ::-1])).T
    has_hydrogen = np.roll(structure.bonded_to_next, 1) & (structure.types != PROLINE)
    possible = has_hydrogen[donor] & (donor != acceptor + 1)
    acceptor, donor = acceptor[possible], donor[possible]
    with np.errstate(divide="ignore", invalid="ignore"):  # atoms on top of each other
        carbonyl = np.roll(c - o, 1, axis=0)
        h = n + carbonyl / np.linalg.norm(carbonyl, axis=1, keepdims=True)
        energy = COUPLING * sum(
            sign / np.linalg.norm(a[acceptor] - b[donor], axis=1)
            for sign, a, b in ((1, o, n), (1, c, h), (-1, o, h), (-1, c, n))
        )
    order = np.lexsort((np.asarray(energy), donor))
    rank = np.arange(len(order)) - np.searchsorted(donor[order], donor[order])
    kept = order[(rank < BONDS_PER_DONOR) & (np.asarray(energy)[order] < WEAKEST_BOND)]
    return set(zip(acceptor[kept].tolist(), donor[kept].tolist(), strict=True))


@dataclass
class _Ladder:
    """Consecutive bridges between two strands, each given by its first and last residue."""

    parallel: bool
    one: tuple[int, int]
    other: tuple[int, int]  # later in the chain

    def gaps(self, following: _Ladder) -> tuple[int, int]:
        """How many steps along each strand lead to the next ladder; 1 and 1 if it follows directly."""
        before, after = (self, following) if self.parallel else (following, self)
        return following.one[0] - self.one[1], after.other[0] - before.other[1]

    def absorb(self, following: _Ladder) -> None:
        self.one = self.one[0], following.one[1]
        self.other = min(self.other[0], following.other[0]), max(self.other[1], following.other[1])


def _ladders(bonds: Bonds, pieces: Indices) -> list[_Ladder]:
    inner = set((np.flatnonzero(pieces[:-2] == pieces[2:]) + 1).tolist())
    near = {(min(pair), max(pair)) for a, d in bonds for pair in ((a, d), (a + 1, d), (a + 1, d - 1))}
    ladders: list[_Ladder] = []
    expecting: dict[tuple[bool, int, int], _Ladder] = {}
    for i, j in sorted(near):
        if j - i < 3 or i not in inner or j not in inner:
            continue
        parallel = {(i - 1, j), (j, i + 1)} <= bonds or {(j - 1, i), (i, j + 1)} <= bonds
        if parallel or {(i, j), (j, i)} <= bonds or {(i - 1, j + 1), (j - 1, i + 1)} <= bonds:
            bridge = _Ladder(parallel, (i, i), (j, j))
            ladder = expecting.pop((parallel, i, j), bridge)
            if ladder is bridge:
                ladders.append(bridge)
            ladder.absorb(bridge)
            expecting[parallel, i + 1, j + 1 if parallel else j - 1] = ladder
    return ladders


def _join_bulges(ladders: list[_Ladder], pieces: Indices) -> list[_Ladder]:
    """Join ladders that are apart by at most one residue on one strand and four on the other."""
    joined: list[_Ladder] = []
    for ladder in ladders:
        for earlier in joined:
            gaps = earlier.gaps(ladder)
            if (
                earlier.parallel == ladder.parallel
                and gaps[0] > 0
                and 0 <= min(gaps) < 3
                and max(gaps) < 6
                and pieces[earlier.one[0]] == pieces[ladder.one[0]]
                and pieces[earlier.other[0]] == pieces[ladder.other[0]]
            ):
                earlier.absorb(ladder)
                break
        else:
            joined.append(ladder)
    return joined


def _bends(structure: Structure, pieces: Indices) -> NDArray[np.bool_]:
    ca = structure.ca
    before, after = ca[2:-2] - ca[:-4], ca[4:] - ca[2:-2]
    lengths = np.linalg.norm(before, axis=1) * np.linalg.norm(after, axis=1)
    bent = np.zeros(len(ca), bool)
    bent[2:-2] = ((before * after).sum(axis=1) < lengths * np.cos(LEAST_BEND)) & (pieces[:-4] == pieces[4:])
    return bent
