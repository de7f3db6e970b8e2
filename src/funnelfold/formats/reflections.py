"""Reading the measured amplitudes or intensities of an MTZ or structure-factor mmCIF file."""

import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import gemmi
import numpy as np

from funnelfold.errors import InputError
from funnelfold.formats.reflection_columns import Column, Table, read_tables
from funnelfold.formats.tables import printable
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.vectors import Array

FEWEST_REFLECTIONS = 200
FINEST_RESOLUTION, LONGEST_EDGE = 0.4, 1500  # Å
CELL_TOLERANCE = 0.01  # share by which an edge or an angle may break the symmetry
LARGEST_VALUE = 1e30  # some programs mark an absent value with a larger one
SAME_MEASUREMENT = 0.98  # the correlation of amplitudes between two forms of one data set

# MTZ's types of value in order of preference, each with the type of its sigma. K and G come as Friedel pairs.
_SIGMA_TYPES = {"J": "Q", "K": "M", "F": "Q", "G": "L"}
_CALCULATED = re.compile(
    r"^[FI]C($|[^A-Z])|CALC|MODEL|FWT|FO-?FC|FO-?DFC|F_?(MASK|BULK|PART)|^(FAN|FDM|FEM)$|F_PHI", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class Reflections:
    """N unique measurements, from low resolution to high."""

    cell: gemmi.UnitCell
    group: gemmi.SpaceGroup
    indices: Array  # (N, 3) int32, in the asymmetric unit
    values: Array  # (N,)
    sigmas: Array  # (N,) 0 where the file gives none
    are_intensities: bool
    free_flags: Array | None = None  # (N,) as the file has them, to be passed on
    columns: str = ""  # where they came from

    @property
    def resolution(self) -> float:
        return self.cell.calculate_d(self.indices[-1].tolist())


class _Choice(NamedTuple):
    table: Table
    name: str  # what the user calls it
    values: list[Column]  # one, or a Friedel pair
    sigmas: list[Column]  # as many, or none

    @property
    def are_intensities(self) -> bool:
        return self.values[0].kind in "JK"

    @property
    def labels(self) -> list[str]:
        pairs = zip(self.values, self.sigmas, strict=False)
        return [column.label for pair in pairs for column in pair] or [each.label for each in self.values]

    def measured(self) -> tuple[Array, Array]:
        """(rows, 1 or 2) values and sigmas, the values NaN where nothing was measured."""
        values = np.stack([column.values for column in self.values], axis=1)
        sigmas = np.stack([each.values for each in self.sigmas], axis=1) if self.sigmas else 0 * values
        sigmas = np.where(np.abs(sigmas) < LARGEST_VALUE, sigmas, 0)
        absent = ~(np.abs(values) < LARGEST_VALUE) | (sigmas < 0) | ((values == 0) & (sigmas == 0))
        return np.where(absent | ((values < 0) & (not self.are_intensities)), np.nan, values), sigmas

    def amplitudes(self) -> Array:
        values = np.fmax.reduce(self.measured()[0], axis=1)
        return np.sqrt(values.clip(0)) if self.are_intensities else values


def _choices(table: Table, prefix: str) -> list[_Choice]:
    """The measurements in a table. An amplitude with a phase and no sigma beside it was calculated."""
    found: list[_Choice] = []
    for column, following in zip_longest(table.columns, table.columns[1:]):
        beside = following.kind if following else ""
        if column.kind not in _SIGMA_TYPES or _CALCULATED.search(column.label) or beside == "P":
            continue
        sigmas = [following] if following and beside == _SIGMA_TYPES[column.kind] else []
        last = found[-1] if found else None
        if last and column.kind in "KG" and [each.kind for each in last.values] == [column.kind]:
            both = last.sigmas + sigmas if last.sigmas and sigmas else []
            found[-1] = last._replace(values=[*last.values, column], sigmas=both)
        else:
            found.append(_Choice(table, prefix + column.label, [column], sigmas))
    return [choice for choice in found if np.isfinite(choice.measured()[0]).any()]


def _same_measurement(first: _Choice, second: _Choice) -> bool:
    amplitudes = np.array([first.amplitudes(), second.amplitudes()])
    shared = amplitudes[:, np.isfinite(amplitudes).all(axis=0)]
    return bool(shared.size > 4 and shared.std(axis=1).all() and np.corrcoef(shared)[0, 1] > SAME_MEASUREMENT)


def _preferred(choices: list[_Choice]) -> _Choice | None:
    """The best form of the one data set, or of the one called native. The PDB puts the main block first."""
    choices = [each for each in choices if each.table is choices[0].table]
    choices = [each for each in choices if each.sigmas] or choices
    native = [each for each in choices if re.search("NAT", each.name + each.values[0].dataset, re.IGNORECASE)]
    choices = native or choices
    if not all(_same_measurement(choices[0], other) for other in choices[1:]):
        return None
    counts = [np.isfinite(each.amplitudes()).sum() for each in choices]
    complete = [each for each, count in zip(choices, counts, strict=True) if count >= 0.9 * max(counts)]
    return min(complete, key=lambda each: list(_SIGMA_TYPES).index(each.values[0].kind))


def _choose(path: Path, tables: list[Table], wanted: str | None, progress: Progress) -> _Choice:
    choices = [each for table in tables for each in _choices(table, f"{table.name}/" * (len(tables) > 1))]
    names = printable(", ".join(each.name for each in choices))
    if not choices:
        columns = (column for table in tables for column in table.columns if column.kind in _SIGMA_TYPES)
        if blank := next((each for each in columns if not np.isfinite(each.values).any()), None):
            raise InputError(f"{path}: its column {printable(blank.label)} holds nothing that is a number.")
        held = printable(", ".join(column.label for table in tables for column in table.columns))
        raise InputError(
            f"{path}: holds no measured amplitudes or intensities, only {held or 'indices'}. "
            "Calculated amplitudes and map coefficients are never used; give the file of the measurements."
        )
    if wanted is not None:
        first = wanted.split(",")[0].strip()
        for fold in (str, str.lower):
            for choice in choices:
                if fold(first) in map(fold, (choice.name, *(each.label for each in choice.values))):
                    return choice
        raise InputError(f"{path}: {first!r} is not a column of measurements; give --columns one of {names}.")
    if (chosen := _preferred(choices)) is None:
        raise InputError(f"{path}: holds several data sets; give --columns one of {names}.")
    if len(choices) > 1:
        progress.note(f"{path}: of {names}, {printable(chosen.name)} is used; --columns picks another.")
    return chosen


def _symmetric(cell: gemmi.UnitCell, group: gemmi.SpaceGroup) -> gemmi.UnitCell:
    """The nearest cell that has the group's symmetry exactly."""
    edges = np.array(cell.orth.mat) @ [op.rot for op in group.operations().sym_ops] / gemmi.Op.DEN
    metric = (edges.transpose(0, 2, 1) @ edges).mean(axis=0)
    lengths = np.sqrt(metric.diagonal())
    cosines = (metric / np.outer(lengths, lengths))[[1, 0, 0], [2, 2, 1]]
    return gemmi.UnitCell(*np.round([*lengths, *np.degrees(np.arccos(cosines))], 6))


def _merged(choice: _Choice, cell: gemmi.UnitCell, group: gemmi.SpaceGroup) -> Reflections:
    """Friedel mates and other equivalents are averaged; systematic absences go."""
    values, sigmas = choice.measured()
    indices = choice.table.indices
    allowed = indices.any(axis=1) & ~group.operations().systematic_absences(indices)
    rows, sides = np.nonzero(np.isfinite(values) & allowed[:, None])
    values, sigmas = values[rows, sides], sigmas[rows, sides]
    reduced = gemmi.IntAsuData(cell, group, indices[rows], rows.astype(np.int32))
    reduced.ensure_asu()
    unique, first, member = np.unique(reduced.miller_array, axis=0, return_index=True, return_inverse=True)
    known = sigmas > 1 / LARGEST_VALUE
    weights = np.where(known, sigmas, np.median(sigmas[known]) if known.any() else 1) ** -2.0
    total = np.bincount(member, weights)
    order = np.argsort(cell.calculate_1_d2_array(unique), kind="stable")
    flags = (each for each in choice.table.columns if each.kind == "I" and "FREE" in each.label.upper())
    return Reflections(
        cell,
        group,
        unique[order],
        (np.bincount(member, weights * values) / total)[order],
        (np.sqrt(np.bincount(member, (weights * sigmas) ** 2)) / total)[order],
        choice.are_intensities,
        next((each.values[rows[first[order]]] for each in flags), None),
        printable(", ".join(choice.labels)),
    )


def read_reflections(
    path: Path | str, columns: str | None = None, progress: Progress = SILENT
) -> Reflections:
    """One data set: the one that `columns` names, or else the obvious one."""
    path = Path(path)
    choice = _choose(path, read_tables(path), columns, progress)
    cell, group = choice.values[0].cell, choice.table.group
    if group is None or not cell.is_crystal() or not cell.volume > 0:
        raise InputError(f"{path}: gives no {'space group' if group is None else 'unit cell'}; add it.")
    if max(map(abs, cell.parameters[:3])) > LONGEST_EDGE:
        raise InputError(f"{path}: an edge of its unit cell is over the limit of {LONGEST_EDGE} Å.")
    given, cell = cell, _symmetric(cell, group)
    if not np.allclose(cell.parameters, given.parameters, rtol=CELL_TOLERANCE):
        raise InputError(f"{path}: its unit cell is impossible in space group {group.xhm()}.")
    data = _merged(choice, cell, group)
    if len(data.values) < FEWEST_REFLECTIONS or not (data.values > 0).any():
        count = np.count_nonzero(data.values > 0)
        raise InputError(f"{path}: {count} reflections are too few; {FEWEST_REFLECTIONS} are the least.")
    if data.resolution < FINEST_RESOLUTION:
        raise InputError(f"{path}: its indices reach {data.resolution:.2f} Å; check its unit cell.")
    progress.note(
        f"{path}: {len(data.values)} {'intensities' if data.are_intensities else 'amplitudes'} "
        f"({data.columns}) to {data.resolution:.2f} Å in {group.xhm()}."
    )
    return data
