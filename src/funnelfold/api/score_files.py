"""The rows and files in which scores leave the program."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from funnelfold.api.score import ModelScores, Scorer
from funnelfold.errors import InputError
from funnelfold.formats.files import UniqueNames, replacing, write_atomic
from funnelfold.formats.pdb import pdb_text
from funnelfold.formats.tables import Cell, tsv_line
from funnelfold.protein.structure import Structure
from funnelfold.scores.catalogue import SCORES
from funnelfold.scores.molprobity import Outlier
from funnelfold.scores.per_residue import ResidueScores

DETAIL_DECIMALS = 3
SHARE_DECIMALS = 4


def rounded(value: Cell, decimals: int) -> Cell:
    return (
        round(value, decimals) + 0.0 if isinstance(value, float) else value
    )  # adding zero drops a minus zero


def score_columns(scorer: Scorer) -> dict[str, int | None]:
    """The columns of `score_row`, with the decimals of those that hold numbers."""
    scores = {name: SCORES[name].decimals for name in scorer.names}
    columns: dict[str, int | None] = {"model": None, **scores}
    if scorer.start:
        columns |= {f"delta_{name}": decimals for name, decimals in scores.items()}
    if scorer.references:
        columns |= {"coverage": SHARE_DECIMALS, "identity": SHARE_DECIMALS, "matched": 0}
        columns |= {"reference_model": 0, "reference_chain": None}
    return columns | {"number": 0, "chain": None, "notes": None, "error": None}


def score_row(result: ModelScores, columns: dict[str, int | None]) -> dict[str, Cell]:
    cells: dict[str, Cell] = {"model": str(result.model), "number": result.number, "chain": result.chain}
    cells |= {"notes": " ".join(result.notes) or None, "error": result.error}
    cells |= result.scores
    cells |= {f"delta_{name}": value for name, value in result.improvements.items()}
    if result.match:
        cells |= vars(result.match) | {"matched": result.match.residues}
    return {name: rounded(cells.get(name), decimals or 0) for name, decimals in columns.items()}


@dataclass(frozen=True)
class ScoreFiles:
    """Where the details go; None for those that are not wanted."""

    per_residue: Path | None = None
    outliers: Path | None = None
    superposed: Path | None = None  # a folder

    def check(self, overwrite: bool) -> None:
        paths = [path for path in (self.per_residue, self.outliers, self.superposed) if path]
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError("Give --per-residue, --outliers and --superposed a path each.")
        for path in paths:
            if path.exists() and not (path.is_dir() if path is self.superposed else path.is_file()):
                raise InputError(f"{path} is not a {'folder' if path is self.superposed else 'plain file'}.")
            if not overwrite and (any(path.iterdir()) if path.is_dir() else path.exists()):
                raise InputError(f"{path} is in use; choose another path, or pass --overwrite.")

    def written(self, results: Iterable[ModelScores]) -> Iterator[ModelScores]:
        """Pass the results on, writing their details. The tables appear when the last has passed."""
        names = UniqueNames()
        with ExitStack() as stack:
            residues = _open_table(stack, self.per_residue, ResidueScores._fields)
            outliers = _open_table(stack, self.outliers, Outlier._fields)
            for result in results:
                _append(residues, result, result.per_residue)
                _append(outliers, result, result.outliers)
                if self.superposed and result.superposed:
                    stem = Path(result.model.name.removesuffix(".gz")).stem
                    name = names.claim(stem if result.number == 1 else f"{stem}_{result.number}", "model")
                    _write_superposed(self.superposed, name, result.superposed)
                yield result


def _open_table(stack: ExitStack, path: Path | None, columns: tuple[str, ...]) -> TextIO | None:
    if path is None:
        return None
    table = stack.enter_context(stack.enter_context(replacing(path)).open("w", encoding="utf-8"))
    table.write(tsv_line(("model", "number", *columns)))
    return table


def _append(table: TextIO | None, result: ModelScores, rows: Iterable[tuple[Cell, ...]]) -> None:
    if table:
        start = tsv_line((str(result.model), result.number)).removesuffix("\n")
        table.writelines(
            f"{start}\t{tsv_line(rounded(cell, DETAIL_DECIMALS) for cell in row)}" for row in rows
        )


def _write_superposed(folder: Path, name: str, structure: Structure) -> None:
    title = f"{name}, superposed on its reference"
    try:
        text, suffix = pdb_text(structure, title, "The B column is the input's.", add_oxt=False), "pdb"
    except InputError:  # labels or coordinates for which PDB has no room
        from funnelfold.formats.model_cif import modelcif_text

        text, suffix = modelcif_text(replace(structure, b_factors=None), name, title, add_oxt=False), "cif"
    write_atomic(folder / f"{name}_superposed.{suffix}", text)
