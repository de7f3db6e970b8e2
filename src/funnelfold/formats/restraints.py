"""The user's restraints: reading them from a table, CASP RR or an NOE file, and how models meet them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from funnelfold.errors import InputError
from funnelfold.formats.casp import MOST_CONTACTS
from funnelfold.formats.cyana import is_cyana
from funnelfold.formats.files import read_text
from funnelfold.formats.noe_bounds import noe_bounds
from funnelfold.formats.noe_files import parse_noes
from funnelfold.formats.restraint_sheet import COLUMNS, Sheet
from funnelfold.formats.restraint_table import table_bounds
from funnelfold.formats.rr import LARGEST_FILE, ContactList, parse_rr
from funnelfold.formats.same_sequence import check_same_sequence
from funnelfold.formats.star import is_star
from funnelfold.formats.tables import Cell, tsv_line
from funnelfold.formats.xplor import is_xplor
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.bounds import Bounds, Kind
from funnelfold.protein.residues import ATOM_NAMES, CA, CB, HAS_ATOM, residue_types
from funnelfold.protein.restraints import CONTACT_UPPER, LONGEST_BOUND
from funnelfold.protein.structure import Structure


def read_restraints(
    path: Path | str, sequence: str, first_residue: int = 1, progress: Progress = SILENT
) -> Bounds:
    """One restraint at least, in the file's order, with repeats merged. Any bad line refuses the file."""
    path = Path(path)
    text = read_text(path, LARGEST_FILE)
    if "\0" in text:
        raise InputError(f"{path}: not plain text; save it as CSV in UTF-8.")
    is_nmr = is_star(text) or is_xplor(text)
    if not is_nmr and (sheet := Sheet.find(path, text)):
        bounds, notes = table_bounds(sheet, sequence, first_residue)
    elif is_nmr or is_cyana(text):
        bounds, notes = _noe_bounds(path, text, sequence, first_residue)
    else:
        try:
            listed = parse_rr(path, text)
        except InputError as error:
            if "PFRMAT" in text:
                raise
            raise InputError(
                f"{error} A table needs a header with the columns residue1 and residue2."
            ) from None
        bounds, notes = _rr_bounds(listed, sequence, first_residue), list(listed.notes)
    longest = np.where(np.isinf(bounds.upper), bounds.lower, bounds.upper)
    if len(beyond := bounds.lines[longest > LONGEST_BOUND]):
        raise InputError(f"{path}, line {beyond[0]}: a bound is over the limit of {LONGEST_BOUND} Å.")
    merged = _without_repeats(bounds)
    if repeats := len(bounds) - len(merged):
        notes.append(
            f"{repeats} of its rows repeat others; each restraint counts once, at its highest confidence."
        )
    if len(merged) > MOST_CONTACTS:
        notes.append(f"Only the likeliest {MOST_CONTACTS} of its {len(merged)} pairs are used.")
        merged = merged[np.sort(np.argsort(-merged.confidence, kind="stable")[:MOST_CONTACTS])]
    for note in notes:
        progress.note(f"{path}: {note}")
    return merged


def _noe_bounds(path: Path, text: str, sequence: str, first_residue: int) -> tuple[Bounds, list[str]]:
    noes, notes = parse_noes(path, text)
    try:
        bounds, more = noe_bounds(noes, sequence, first_residue)
        if not len(bounds):
            raise InputError("none of its restraints joins two residues.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return bounds, notes + more


def _rr_bounds(listed: ContactList, sequence: str, first_residue: int) -> Bounds:
    if listed.sequence:
        check_same_sequence(listed.path, listed.sequence, sequence, first_residue)
    residues = listed.indices(len(sequence), first_residue)
    listed.refuse(
        (listed.scores < 0) | (listed.scores > 1),
        "{score:g} is not a probability; scale percentages or raw scores to run from 0 to 1",
    )
    lower, upper = listed.limits.T
    return Bounds(
        residues,
        np.where(HAS_ATOM[residue_types(sequence)[residues], CB], CB, CA).astype(np.int32),
        lower.astype(np.float32),
        upper.astype(np.float32),
        listed.scores.astype(np.float32),
        np.where(upper == CONTACT_UPPER, Kind.CONTACT, Kind.DISTANCE).astype(np.uint8),
        listed.lines,
    )


def _without_repeats(bounds: Bounds) -> Bounds:
    """Of rows with the same atoms, bounds and kind, the surest; the first of those on a tie."""
    keys = [*bounds.residues.T, *bounds.atoms.T, bounds.lower, bounds.upper, bounds.kinds]
    order = np.lexsort([-bounds.confidence, *keys])
    differs = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0)
    return bounds[np.sort(order[np.append(True, differs)])]


def satisfaction_text(bounds: Bounds, models: Sequence[Structure]) -> str:
    """A TSV row for each restraint, with its distance in each ranked model and whether it holds there.

    The residues are labelled as in the models. The result can be read as a restraint table.
    """
    model = models[0]
    labels = [
        f"{letter}{number}" for letter, number in zip(model.sequence, model.labels.numbers, strict=True)
    ]
    ends = list(zip(bounds.residues.T, bounds.atoms.T, strict=True))
    cells: list[list[Cell]] = [[labels[index] for index in residues] for residues, _ in ends]
    for residues, slots in ends:
        cells.append(
            [ATOM_NAMES[kind][slot] for kind, slot in zip(model.types[residues], slots, strict=True)]
        )
    cells += [_rounded(bounds.lower, 3), _rounded(bounds.upper, 3), _rounded(bounds.confidence, 6)]
    cells += [[Kind(kind).name.lower() for kind in bounds.kinds], bounds.lines.tolist()]
    titles = [*COLUMNS, "line"]
    for rank, (distances, satisfied) in enumerate(map(bounds.measure, models), 1):
        titles += [f"distance_rank{rank}", f"satisfied_rank{rank}"]
        cells += [_rounded(distances, 2), np.where(satisfied, "yes", "no").tolist()]
    return "".join(map(tsv_line, [titles, *zip(*cells, strict=True)]))


def _rounded(values: np.ndarray, decimals: int) -> list[Cell]:
    """An absent bound becomes an empty cell."""
    return np.where(np.isfinite(values), values.astype(float).round(decimals), np.nan).tolist()
