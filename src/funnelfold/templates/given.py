"""The user's own templates: structure files, and alignments from HHsearch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from funnelfold.errors import InputError
from funnelfold.formats.hhr import HhHit, is_hhr, read_hhr
from funnelfold.formats.structures import read_models
from funnelfold.library.library import Library
from funnelfold.protein.alignment import align
from funnelfold.protein.geometry import build_backbone
from funnelfold.protein.residues import AMINO_ACIDS, residue_types
from funnelfold.protein.structure import Structure
from funnelfold.templates.hmm import aligned_pairs
from funnelfold.templates.template import Hit, Template

LONGEST_TEMPLATE = 5000  # residues in one chain
MOST_HHSEARCH_HITS = 100  # the first are looked for
SAME_PROTEIN = 0.9  # identity
WORD, WORDS = 10, 6  # residues, and stretches of a hit's sequence, by which the library is searched for it


@dataclass(frozen=True, eq=False)
class Given:
    files: tuple[tuple[Template, ...], ...] = ()  # the different chains of each structure file
    alignments: tuple[Hit, ...] = ()  # from HHsearch, to those chains or to the library's
    not_found: tuple[str, ...] = ()  # its other hits


NOTHING_GIVEN = Given()


def _unplaced(sequence: str) -> Structure:
    return build_backbone(sequence, np.full((len(sequence), 3), np.nan))


def same_protein(sequence: str, template: Template) -> Hit | None:
    """The alignment, if the two are one protein but for some mutations and absent residues."""
    found = align(_unplaced(sequence), template.structure)
    shorter = min(len(sequence) - sequence.count("X"), len(template))
    if found.identical < max(SAME_PROTEIN * (found.identical + found.different), min(30, shorter / 2), 5):
        return None
    return Hit(template, found.first, found.second, "sequence")


def _read_chains(path: Path) -> tuple[Template, ...]:
    chains = {chain.sequence: chain for chain in reversed(next(read_models(path)).chains)}.values()
    if (length := max(map(len, chains))) > LONGEST_TEMPLATE:
        raise InputError(
            f"{path}: a chain of {length} residues is over a template's limit of {LONGEST_TEMPLATE}."
        )
    templates = [
        Template.from_chain(f"{path.name}:{chain.labels.chain}", chain) for chain in reversed(chains)
    ]
    if not any(templates):
        raise InputError(f"{path}: no residue has all of N, CA, C and O, which a template needs.")
    return tuple(filter(None, templates))


def _in_library(sequence: str, library: Library, residues: bytes) -> Iterator[Template]:
    """Chains that share a word with the sequence; names differ too much between databases to go by."""
    words = np.linspace(0, max(len(sequence) - WORD, 0), WORDS).astype(int)
    places = {residues.find(residue_types(sequence[k : k + WORD]).tobytes()) for k in words} - {-1}
    for chain in np.unique(library.starts.searchsorted(list(places), "right") - 1):
        yield Template.from_library(library, chain)


def _placed(found: HhHit, own: list[Template], library: Library, residues: bytes) -> Hit | None:
    sequence = "".join(x if x in AMINO_ACIDS else "X" for x in found.template_row if x != "-")
    for templates in (own, _in_library(sequence, library, residues)):
        if matches := [hit for template in templates if (hit := same_protein(sequence, template))]:
            match = max(matches, key=len)
            query, subject = aligned_pairs(found.query_row, found.template_row, (found.query_start, 0))
            _, kept, partners = np.intersect1d(subject, match.query, return_indices=True)
            return replace(
                match,
                query=query[kept],
                subject=match.subject[partners],
                threader="hhsearch",
                score=found.probability,
            )
    return None


def read_given(paths: Sequence[Path], sequence: str, library: Library) -> Given:
    results = [path for path in paths if is_hhr(path)]
    files = tuple(_read_chains(path) for path in paths if path not in results)
    own = [template for chains in files for template in chains]
    alignments: list[Hit] = []
    missing: list[str] = []
    for path in results:
        hits, residues = read_hhr(path, sequence)[:MOST_HHSEARCH_HITS], library.types.tobytes()
        placed = [_placed(hit, own, library, residues) for hit in hits]
        if not any(placed):
            raise InputError(
                f"{path}: none of its hits, such as {hits[0].name}, is in the library. Give the "
                "best one's file as another --template, or build a --library of them."
            )
        alignments += filter(None, placed)
        missing += [hit.name for hit, place in zip(hits, placed, strict=True) if not place]
    return Given(files, tuple(alignments), tuple(dict.fromkeys(missing)))
