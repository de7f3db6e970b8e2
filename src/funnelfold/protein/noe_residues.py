"""Which residues of a protein those of an NOE list are, judged by their names or by the atoms they have."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from funnelfold.protein.alignment import LONGEST_CHAIN, align
from funnelfold.protein.atom_patterns import atoms_named
from funnelfold.protein.noes import Noe, Residue
from funnelfold.protein.residues import ALPHABET, ATOM_SLOTS, CA, RESIDUE_NAMES, UNKNOWN
from funnelfold.protein.structure import Structure
from funnelfold.protein.vectors import Array

# Evidence is in nats: a residue that fits counts by how few types would have.
MISFIT, SAME_NUMBERS, ENOUGH = -4.0, 6.0, 8.0
MOST_MISFITS = 0.2  # share of the residues

_TYPES = {name: kind for kind, name in enumerate(RESIDUE_NAMES[:UNKNOWN])}
_TYPES |= {
    name: ALPHABET.index(letter)
    for name, letter in zip(("MSE", "HSD", "HSE", "HSP", "HID", "HIE", "HIP", "CYX"), "MHHHHHHC", strict=True)
}
_TYPES |= {
    letter: kind for kind, letter in enumerate(ALPHABET[:UNKNOWN]) if letter not in "ACGT"
}  # not bases


class Mapping(NamedTuple):
    evidence: float
    indices: dict[Residue, int]


def named_type(name: str) -> int | None:
    """CYANA marks variants with a further letter, as in HIST, CYSS and cPRO."""
    return next((_TYPES[each] for each in (name, name[:3], name[-3:]) if each in _TYPES), None)


def straight_chain(sequence: str, first: int = 1) -> Structure:
    """A stand-in without breaks, for a sequence that has no structure."""
    coordinates = np.full((len(sequence), ATOM_SLOTS, 3), np.nan)
    coordinates[:, CA] = np.arange(len(sequence))[:, None]
    return Structure.numbered(sequence, coordinates, first)


@lru_cache(maxsize=1000)
def _types_with(atom: str) -> Array:
    return np.array([bool(atoms_named(kind, atom)) for kind in range(len(ALPHABET))])


def _possible_types(noes: Sequence[Noe]) -> dict[Residue, Array]:
    """For each residue, which types it can have. One that can have none is no amino acid, and is left out."""
    sites = defaultdict(set)
    for site in {site for noe in noes for pair in noe.pairs for site in pair}:
        sites[site.residue].add(site)
    possible = {}
    for residue, own in sorted(sites.items()):
        if names := {named_type(site.name) for site in own if site.name}:
            fits = np.array([kind in names for kind in range(len(ALPHABET))], int)
        else:
            fits = np.sum([_types_with(site.atom) for site in own], axis=0)
        if fits.any():
            possible[residue] = fits == fits.max()
    return possible


def _judged(
    possible: dict[Residue, Array], chain: Structure, indices: dict[Residue, int], bonus: float
) -> Mapping:
    fits = {residue: possible[residue][chain.types[index]] for residue, index in indices.items()}
    evidence = sum(
        -np.log(possible[residue].mean() * 0.99) if fit else MISFIT for residue, fit in fits.items()
    )
    credible = fits and np.mean(list(fits.values())) >= 1 - MOST_MISFITS and (bonus or evidence >= ENOUGH)
    return Mapping(evidence + bonus, indices) if credible else Mapping(0, {})


def _by_numbers(possible: dict[Residue, Array], chain: Structure) -> list[Mapping]:
    """With the numbers as they are, and at the best shift."""
    numbers, own = chain.labels.numbers.astype(int), [residue.number for residue in possible]
    lowest = numbers.min() - max(own)
    evidence = np.zeros(numbers.max() - min(own) - lowest + 1)
    for residue, types in possible.items():
        evidence[numbers - residue.number - lowest] += np.where(
            types[chain.types], -np.log(types.mean()), MISFIT
        )
    labels = zip(numbers.tolist(), map(str.strip, chain.labels.insertion_codes), strict=True)
    index_of, found = {label: index for index, label in enumerate(labels)}, []
    for shift in {0, int(evidence.argmax() + lowest)}:
        pairs = ((each, index_of.get((each.number + shift, each.insertion_code))) for each in possible)
        indices = {residue: index for residue, index in pairs if index is not None}
        found.append(_judged(possible, chain, indices, 0 if shift else SAME_NUMBERS))
    return found


def _by_alignment(possible: dict[Residue, Array], chain: Structure) -> Mapping:
    """For a chain whose numbers hide its gaps."""
    first, last = min(possible).number, max(possible).number
    if max(last - first, len(chain)) >= LONGEST_CHAIN:
        return Mapping(0, {})
    letters = ["X"] * (last - first + 1)
    for residue, types in possible.items():
        letters[residue.number - first] = ALPHABET[types.argmax()] if types.sum() == 1 else "X"
    alignment = align(straight_chain("".join(letters), first), chain)
    partner = dict(zip((alignment.first + first).tolist(), alignment.second.tolist(), strict=True))
    indices = {
        each: partner[each.number] for each in possible if each.number in partner and not each.insertion_code
    }
    found = _judged(possible, chain, indices, 0)
    return found._replace(evidence=found.evidence - ENOUGH)


def _best(possible: dict[Residue, Array], chain: Structure) -> Mapping:
    return max(
        [*_by_numbers(possible, chain), _by_alignment(possible, chain)], key=lambda each: each.evidence
    )


def match_residues(noes: Sequence[Noe], chains: Sequence[Structure]) -> dict[Residue, tuple[int, int]]:
    """The chain and the index of each residue that the protein has.

    Each chain is given to one chain of the list, on a tie to the one of its name. One chain of the list may
    run through several, as CYANA numbers them. Those that are left over share a chain with another.
    """
    waiting: dict[str, dict[Residue, Array]] = defaultdict(dict)
    for residue, types in _possible_types(noes).items():
        waiting[residue.chain][residue] = types
    places: dict[Residue, tuple[int, int]] = {}
    options = {
        (name, k): _best(own, chain) for name, own in waiting.items() for k, chain in enumerate(chains)
    }
    taken: set[int] = set()
    while options := {key: each for key, each in options.items() if each.evidence > 0 and each.indices}:
        name, k = max(
            options,
            key=lambda key: (
                key[1] not in taken,
                options[key].evidence + 1e-3 * (key[0] == chains[key[1]].labels.chain),
            ),
        )
        indices = options.pop((name, k)).indices
        places |= {residue: (k, index) for residue, index in indices.items()}
        taken.add(k)
        rest = waiting[name] = {each: types for each, types in waiting[name].items() if each not in indices}
        for other in range(len(chains)):
            options[name, other] = (
                _best(rest, chains[other]) if rest and other not in taken else Mapping(0, {})
            )
    return places
