"""Writing PDB files."""

import textwrap
from collections.abc import Iterable

import numpy as np

from funnelfold import __version__
from funnelfold.errors import InputError
from funnelfold.formats.atoms import DEFAULT_CHAIN, list_atoms, one_line
from funnelfold.protein.residues import RESIDUE_NAMES
from funnelfold.protein.structure import ResidueLabels, Structure

PLDDT_REMARK = "The B column holds pLDDT from 0 to 100, not B-factors."

LOWEST_NUMBER, HIGHEST_NUMBER = -999, 9999
LOWEST_COORDINATE, HIGHEST_COORDINATE = -999.999, 9999.999
LOWEST_B, HIGHEST_B = -99.99, 999.99
MOST_ATOMS = 99_998
TITLE_LINES = 9
SEQRES_WIDTH = 13


def check_pdb_labels(labels: ResidueLabels) -> None:
    """Refuse labels that do not fit the columns of PDB and CASP TS files."""
    if len(labels.chain) > 1:
        raise InputError(f"A PDB file cannot hold chain id {labels.chain!r}; it has room for one character.")
    if labels.numbers.min() < LOWEST_NUMBER or labels.numbers.max() > HIGHEST_NUMBER:
        raise InputError(
            f"A PDB file cannot hold residue numbers {labels.numbers.min()} to {labels.numbers.max()}; "
            f"keep them within {LOWEST_NUMBER} to {HIGHEST_NUMBER}."
        )


def atom_records(structure: Structure, add_oxt: bool = True) -> list[str]:
    """The ATOM records and TER."""
    labels = structure.labels
    check_pdb_labels(labels)
    if np.any((structure.coordinates < LOWEST_COORDINATE) | (structure.coordinates > HIGHEST_COORDINATE)):
        raise InputError(
            f"A PDB file cannot hold coordinates outside {LOWEST_COORDINATE} to {HIGHEST_COORDINATE}."
        )
    residues = [
        f"{RESIDUE_NAMES[kind]} {labels.chain or DEFAULT_CHAIN}{number:4d}{code}"
        for kind, number, code in zip(
            structure.types, labels.numbers.tolist(), labels.insertion_codes, strict=True
        )
    ]
    records = [
        f"ATOM  {serial:5d}  {name:<4}{residues[residue]}   {x:8.3f}{y:8.3f}{z:8.3f}"
        f"  1.00{min(max(b_factor, LOWEST_B), HIGHEST_B):6.2f}{name[0]:>12}  "
        for serial, (residue, name, x, y, z, b_factor) in enumerate(list_atoms(structure, add_oxt), 1)
    ]
    if len(records) > MOST_ATOMS:
        raise InputError(f"A PDB file cannot hold {len(records)} atoms; the most is {MOST_ATOMS}.")
    return [*records, f"TER   {len(records) + 1:5d}      {residues[-1]}".ljust(80)]


def pdb_text(
    structure: Structure, title: str = "", b_column_remark: str = PLDDT_REMARK, add_oxt: bool = True
) -> str:
    """All the records that DSSP and OpenMM ask for, and no date, so that repeated runs give equal files."""
    lines = [f"HEADER    {'THEORETICAL MODEL':<40}{'':12}XXXX"]
    for number, part in enumerate(textwrap.wrap(one_line(title), 69, max_lines=TITLE_LINES), 1):
        lines.append(f"TITLE     {part}" if number == 1 else f"TITLE   {number:2d} {part}")
    remark = f"Written by funnelfold {__version__}. {'' if structure.b_factors is None else b_column_remark}"
    lines += [f"REMARK  99 {part}" for part in textwrap.wrap(one_line(remark), 69)]
    chain = structure.labels.chain or DEFAULT_CHAIN
    for number, start in enumerate(range(0, len(structure), SEQRES_WIDTH), 1):
        names = " ".join(RESIDUE_NAMES[kind] for kind in structure.types[start : start + SEQRES_WIDTH])
        lines.append(f"SEQRES {number:3d} {chain} {len(structure):4d}  {names}")
    lines.append("CRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1           1")
    return "".join(f"{line:<80}\n" for line in [*lines, *atom_records(structure, add_oxt), "END"])


def ensemble_text(structures: Iterable[Structure]) -> str:
    """Numbered models with no header."""
    models = (
        [f"MODEL     {number:4d}", *atom_records(each), "ENDMDL"] for number, each in enumerate(structures, 1)
    )
    return "".join(f"{line}\n" for model in models for line in model) + "END\n"
