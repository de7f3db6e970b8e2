"""MTZ and structure-factor mmCIF files as tables of typed columns, parsed by gemmi."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import gemmi
import numpy as np

from funnelfold.errors import InputError
from funnelfold.formats.files import as_typed, open_bytes
from funnelfold.protein.vectors import Array

LARGEST_FILE = 512  # MB unpacked
LARGEST_INDEX = 5000

_HAS_BATCHES = re.compile(rb"NCOL +\d+ +\d+ +0*[1-9]")

# The mmCIF items that matter and their MTZ types, each sigma after its value.
_CIF_TYPES = {
    "intensity_meas": "J",
    "intensity_sigma": "Q",
    "F_squared_meas": "J",
    "F_squared_sigma": "Q",
    "pdbx_I_plus": "K",
    "pdbx_I_plus_sigma": "M",
    "pdbx_I_minus": "K",
    "pdbx_I_minus_sigma": "M",
    "F_meas_au": "F",
    "F_meas_sigma_au": "Q",
    "F_meas": "F",
    "F_meas_sigma": "Q",
    "pdbx_F_plus": "G",
    "pdbx_F_plus_sigma": "L",
    "pdbx_F_minus": "G",
    "pdbx_F_minus_sigma": "L",
}


@dataclass(frozen=True, eq=False)
class Column:
    label: str
    kind: str  # MTZ's column type
    values: Array  # NaN where absent
    dataset: str
    cell: gemmi.UnitCell


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    group: gemmi.SpaceGroup | None
    indices: Array  # (rows, 3) int32
    columns: list[Column]


def _mtz_table(path: Path, content: bytes) -> Table:
    if _HAS_BATCHES.search(content):  # gemmi would make room for as many as it claims
        raise InputError(f"{path}: its data are unmerged; scale and merge them first.")
    with tempfile.TemporaryDirectory() as folder:  # gemmi reads only files, and tells gzip by their names
        copy = Path(folder, "data.mtz")
        copy.write_bytes(content)
        try:
            mtz = gemmi.read_mtz_file(str(copy))
        except (RuntimeError, MemoryError) as error:
            raise ValueError(str(error).replace(str(copy), "").strip(": ")) from None
    with np.errstate(invalid="ignore"):  # absent values may be any NaN
        table = np.array(mtz, np.float64)
    table[:, 3:][table[:, 3:] == mtz.valm] = np.nan
    names = {dataset.id: dataset.dataset_name for dataset in mtz.datasets}
    columns = [
        Column(
            each.label,
            each.type,
            values,
            names.get(each.dataset_id, ""),
            _copy(mtz.get_cell(each.dataset_id)),
        )
        for each, values in zip(mtz.columns, table.T, strict=True)
    ]
    return Table("", mtz.spacegroup, mtz.make_miller_array(), columns[3:])


def _copy(cell: gemmi.UnitCell) -> gemmi.UnitCell:
    return gemmi.UnitCell(*cell.parameters)


def _cif_table(block: gemmi.ReflnBlock) -> Table:
    labels, cell = block.column_labels()[:], _copy(block.cell)
    spelt = {label.lower(): label for label in labels}
    columns = [
        Column(label, kind, block.make_float_array(spelt[label.lower()]), "", cell)
        for label, kind in _CIF_TYPES.items()
        if label.lower() in spelt
    ]
    if "status" in spelt:
        working = np.array(list(block.block.find_values("_refln.status"))) != "f"
        columns.append(Column("FreeR_flag", "I", working.astype(float), "", cell))
    others = [label for label in labels if label not in _CIF_TYPES and not label.startswith("index_")]
    columns += [Column(label, "R", np.empty(0), "", cell) for label in others]  # to be named, never read
    return Table(block.block.name, block.spacegroup, block.make_miller_array(), columns)


def read_tables(path: Path) -> list[Table]:
    """The one table of an MTZ file, or the blocks of merged reflections in an mmCIF file."""
    with open_bytes(path, LARGEST_FILE) as stream:
        content = stream.read()
    try:
        if content.startswith(b"MTZ "):
            tables = [_mtz_table(path, content)]
        else:
            blocks = gemmi.as_refln_blocks(
                gemmi.cif.read_string(as_typed(content.decode(errors="replace")).replace("\r", "\n"))
            )
            tables = [_cif_table(block) for block in blocks if block and block.is_merged()]
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(f"{path}: not a readable MTZ or structure-factor mmCIF file: {error}") from None
    if not tables:
        raise InputError(f"{path}: holds no merged reflections; give an MTZ or structure-factor mmCIF file.")
    if any(np.abs(table.indices.astype(float)).max(initial=0) > LARGEST_INDEX for table in tables):
        raise InputError(f"{path}: has Miller indices beyond {LARGEST_INDEX}; it may be damaged.")
    return tables
