"""NOE restraints as bounds between heavy atoms, which is what the searches can feel."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from funnelfold.protein.bounds import Bounds, Kind
from funnelfold.protein.noe_matching import causes, check_most_matched, match_noes
from funnelfold.protein.noe_residues import straight_chain
from funnelfold.protein.noes import Noe
from funnelfold.protein.residues import ATOM_SLOTS, HAS_ATOM, residue_types
from funnelfold.protein.restraints import LONGEST_BOUND
from funnelfold.protein.topology import BOND_SEPARATION, IS_HYDROGEN

REACH = 0.0, 1.0, 2.1, 3.0, 3.8  # Å from a heavy atom to an atom that is this many bonds away
CENTRE_OFFSET = 0.4  # Å from a carbon to the middle of its hydrogens
MOST_ALTERNATIVES = 4  # pairs of residues in an ambiguous restraint
WITHIN_RESIDUE, TOO_AMBIGUOUS = "can be met within one residue", "are too ambiguous or too loose to guide"


@lru_cache(maxsize=4096)
def _stand_in(kind: int, atoms: frozenset[tuple[int, bool]]) -> tuple[int, float]:
    """The heavy atom in the middle of some atoms of a residue, and how far the furthest lies from it."""
    slots, loose = np.array(sorted(atoms), int).T
    bonds = (BOND_SEPARATION[kind, :ATOM_SLOTS][:, slots] + loose).max(axis=1)
    slot = int(np.where(HAS_ATOM[kind], bonds, np.inf).argmin())
    return slot, REACH[min(bonds[slot], len(REACH) - 1)]


def _end(kind: int, atoms: frozenset[tuple[int, bool]], upper: float) -> tuple[int, float]:
    """A heavy atom and its allowance: n hydrogens meet a limit from n^(1/6) times as far as one does."""
    slot, reach = _stand_in(kind, atoms)
    count = sum(bool(IS_HYDROGEN[kind, each]) for each, _ in atoms)
    return slot, max(reach, upper * (count ** (1 / 6) - 1) + CENTRE_OFFSET if count else 0)


def noe_bounds(noes: Sequence[Noe], sequence: str, first_residue: int) -> tuple[Bounds, list[str]]:
    """The tightest bound on each pair of heavy atoms, the furthest apart in the sequence first, and notes.

    Only one alternative of an ambiguous restraint need be true, so each becomes a bound with its share of the
    confidence, which the search may leave unmet.
    """
    matched, types = match_noes(noes, [straight_chain(sequence, first_residue)]), residue_types(sequence)
    check_most_matched(matched.unmatched, len(noes))
    groups: dict[int, dict[tuple[int, ...], list[tuple]]] = defaultdict(lambda: defaultdict(list))
    columns = (each.tolist() for each in (matched.restraints, matched.residues, matched.slots, matched.loose))
    for index, residues, slots, loose in zip(*columns, strict=True):
        groups[index][tuple(residues)].append(tuple(zip(slots, loose, strict=True)))
    rows, left_out = dict[tuple[int, ...], tuple[float, float, int]](), Counter[str]()
    for index, alternatives in groups.items():
        noe = noes[index]
        if any(i == j for i, j in alternatives):
            left_out[WITHIN_RESIDUE] += 1
        elif len(alternatives) > MOST_ALTERNATIVES or noe.upper > LONGEST_BOUND / 2:
            left_out[TOO_AMBIGUOUS] += 1
        else:
            for residues, pairs in alternatives.items():
                sides = zip(types[list(residues)].tolist(), zip(*pairs, strict=True), strict=True)
                slots, allowances = zip(
                    *(_end(kind, frozenset(atoms), noe.upper) for kind, atoms in sides), strict=True
                )
                row = len(alternatives), min(noe.upper + sum(allowances), LONGEST_BOUND), noe.line
                rows[*residues, *slots] = min(rows.get((*residues, *slots), row), row)
    order = sorted(rows, key=lambda key: key[0] - key[1])
    keys, values = (
        np.array(order, np.int32).reshape(-1, 4),
        np.array([rows[key] for key in order]).reshape(-1, 3),
    )
    bounds = Bounds(
        keys[:, :2].copy(),
        keys[:, 2:].copy(),
        np.zeros(len(keys), np.float32),
        values[:, 1].astype(np.float32),
        (1 / values[:, 0]).astype(np.float32),
        np.full(len(keys), Kind.NOE, np.uint8),
        values[:, 2].astype(np.int32),
    )
    notes = [*matched.notes, f"Its {len(noes)} NOE restraints give {len(bounds)} bounds between heavy atoms."]
    notes += [f"{count} {cause}, and are left out." for cause, count in left_out.items()]
    if matched.unmatched:
        notes.append(f"{len(matched.unmatched)} do not match, and are left out: {causes(matched.unmatched)}.")
    return bounds, notes
