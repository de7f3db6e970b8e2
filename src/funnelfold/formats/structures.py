"""The one structure reader: PDB, CASP TS and mmCIF, parsed by gemmi and guarded where it is silent."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

import gemmi

from funnelfold.errors import InputError
from funnelfold.formats.chains import protein_chains
from funnelfold.formats.files import MEGABYTE, as_typed, open_text, read_text
from funnelfold.formats.pdb_columns import checked_pdb
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.structure import Structure

LARGEST_TEXT = 256  # MB unpacked, of one PDB model or one mmCIF file
MOST_EMPTY = 10_000  # END and MODEL records in a row
BLOCK = MEGABYTE // 4  # characters read at a time
SNIFFED = 4096  # characters that tell whether a file in a folder is a structure
PDB_COLUMNS = 72  # what follows is an identifier in old files, and an element that we do not need in new ones

_SUFFIX = re.compile(r"\.(pdb\d*|ent|cif|mmcif|ts)(\.gz)?$", re.IGNORECASE)
_STRUCTURE_LINE = re.compile(
    r"^(ATOM  |HETATM|HEADER  |CRYST1|REMARK |PFRMAT +TS|_atom_site\.|_entry\.id)", re.M
)
_CIF_START = re.compile(r"(?:\s|#.*\n)*+data_", re.IGNORECASE)
_MODEL_EDGE = re.compile(r"\n(?i:END|ENDMDL|MODEL)(?![A-Za-z])")
_ATOM_LINE = re.compile(r"\n((?:ATOM|HETATM).*)")
_INDENTED_ATOM = re.compile(r"\n[ \t]+(?:ATOM|HETATM) +\d")  # for `checked_pdb` to refuse
_ELEMENT = re.compile(r"([ A-Za-z]{2}(\d[-+])?)? *")
# gemmi reads no atoms from an mmCIF file without these, though coordinates need none of them.
_CIF_DEFAULTS = {"id": "0", "type_symbol": "X", "label_alt_id": ".", "label_asym_id": "A"}


@dataclass(frozen=True)
class Model:
    """The protein chains of one model in a file."""

    path: Path
    number: int  # its place in the file, from 1
    chains: tuple[Structure, ...]  # one at least
    notes: tuple[str, ...]  # what reading changed or left out

    def named(self, chain: str | None) -> tuple[Structure, ...]:
        """The chains with this author id, or all for None."""
        found = tuple(each for each in self.chains if chain in (None, each.labels.chain))
        if not found:
            names = ", ".join(repr(each.labels.chain) for each in self.chains)
            raise InputError(f"{self.path}: has no protein chain {chain!r}, only {names}.")
        return found


def split_models(path: Path | str) -> Iterator[Callable[[], Model]]:
    """For each model of a file, a function that reads it, so that one bad model costs no other."""
    path = Path(path)
    number = 0
    with open_text(path) as stream:
        start = as_typed(stream.read(BLOCK))
        if "\0" * SNIFFED in start:  # as a cut download leaves it
            raise InputError(f"{path}: is not UTF-8 text; give a PDB, mmCIF or CASP TS file.")
        if _CIF_START.match(start):
            if len(text := start + stream.read(LARGEST_TEXT * MEGABYTE)) > LARGEST_TEXT * MEGABYTE:
                raise _too_large(path)
            parsed, has_b_factors = _parse_cif(path, text)
            for number in range(1, len(parsed) + 1):
                yield partial(_model, path, number, _single_model(parsed, number), has_b_factors)
        else:
            for number, (text, line) in enumerate(_pdb_sections(path, start, stream), 1):
                yield partial(_pdb_model, path, number, text, line)
    if not number:
        cause = "is not UTF-8 text" if "\0" in start else "holds no atoms" if start.strip() else "is empty"
        raise InputError(f"{path}: {cause}; give a PDB, mmCIF or CASP TS file.")


def read_models(path: Path | str) -> Iterator[Model]:
    """Every model of a file, one at a time."""
    return (read() for read in split_models(path))


def read_structure(path: Path | str, chain: str | None = None) -> Structure:
    """A chain of a file's first model: the one named, or else the longest."""
    return max(next(read_models(path)).named(chain), key=len)


def parse_whole(path: Path) -> gemmi.Structure:
    """The first model with its ligands, symmetry and other records, of a file that `read_models` accepts."""
    text = "\n" + read_text(path, LARGEST_TEXT)
    if _CIF_START.match(text):
        parsed = _parse_cif(path, text)[0]
        del parsed[1:]
        return parsed
    start = first_atom.start() if (first_atom := _ATOM_LINE.search(text)) else 0
    end = _MODEL_EDGE.search(text, start)
    text = _MODEL_EDGE.sub("\n#", text[:start]) + text[start : end and end.start()]  # gemmi stops at any END
    has_elements = all(_ELEMENT.fullmatch(line[76:80]) for line in _ATOM_LINE.findall(text))
    try:
        return gemmi.read_pdb_string(
            checked_pdb(text, 1), 0 if has_elements else PDB_COLUMNS, split_chain_on_ter=True
        )
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{path}: not a readable PDB file: {' '.join(str(error).split())}") from None


def find_structure_files(paths: Iterable[Path | str], progress: Progress = SILENT) -> list[Path]:
    """The paths, with each folder replaced by the structure files under it, in natural order.

    A file in a folder counts if its name or its first lines say that it is a structure; hidden ones do not.
    """
    files = []
    for path in map(Path, paths):
        if not path.is_dir():
            files.append(path)
            continue
        visible = [
            file
            for file in path.rglob("*")
            if not any(part.startswith(".") for part in file.parts[len(path.parts) :]) and not file.is_dir()
        ]
        found = list(filter(_is_structure, visible))
        if not found:
            raise InputError(f"{path}: the folder holds no PDB, mmCIF or CASP TS file.")
        if others := sorted(set(visible) - set(found)):
            progress.note(f"{path}: {len(others)} passed over as not structures, first {others[0].name!r}.")
        files += sorted(found, key=lambda file: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)), file))
    return files


def _is_structure(path: Path) -> bool:
    if _SUFFIX.search(path.name):
        return True
    if not path.is_file():
        return False
    try:
        with open_text(path) as stream:
            start = stream.read(SNIFFED)
    except InputError:
        return True  # it may be one, and reading it will say what is wrong
    return bool(_STRUCTURE_LINE.search(start)) and not re.search(r"^PFRMAT +(?!TS)\S", start, re.M)


def _too_large(path: Path) -> InputError:
    return InputError(f"{path}: over the limit of {LARGEST_TEXT} MB for one PDB model or mmCIF file.")


def _pdb_sections(path: Path, block: str, stream: TextIO) -> Iterator[tuple[str, int]]:
    """The text of each model, starting with a newline, and the number of its first line in the file."""
    parts: list[str] = []
    size, line, empty = 0, 1, 0
    residue_parents = ""  # MODRES records stand before the first MODEL, and hold for all
    while True:
        block = as_typed(block + stream.readline(BLOCK))
        pieces = _MODEL_EDGE.split("\n" + block.removesuffix("\n")) if block else ["", ""]
        for finished in pieces[:-1]:
            text = "".join([*parts, finished])
            if _ATOM_LINE.search(text) or _INDENTED_ATOM.search(text):
                yield text + residue_parents, line
                empty = 0
            elif (empty := empty + 1) > MOST_EMPTY:
                raise InputError(f"{path}, line {line}: over the limit of {MOST_EMPTY} models with no atom.")
            else:
                residue_parents = "".join(re.findall("\nMODRES.*", text)) or residue_parents
            parts, size, line = [], 0, line + text.count("\n") + 1
        if not block:
            return
        parts.append(pieces[-1])
        size += len(pieces[-1])
        if size > LARGEST_TEXT * MEGABYTE:
            raise _too_large(path)
        block = stream.read(BLOCK)


def _pdb_model(path: Path, number: int, text: str, first_line: int) -> Model:
    try:
        parsed = gemmi.read_pdb_string(checked_pdb(text, first_line), PDB_COLUMNS, split_chain_on_ter=True)
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{path}: not a readable PDB file: {' '.join(str(error).split())}") from None
    first_atom = _ATOM_LINE.search(text)
    return _model(path, number, parsed, bool(first_atom and first_atom[1][60:66].strip()))


def _parse_cif(path: Path, text: str) -> tuple[gemmi.Structure, bool]:
    """All models, and whether they have B-factors."""
    try:
        parsed, has_b_factors = gemmi.Structure(), False
        for block in gemmi.cif.read_string(as_typed(text).encode("ascii", "replace")):
            atoms = block.find_mmcif_category("_atom_site.")
            if not len(atoms):
                continue
            atoms.ensure_loop()
            for tag, value in _CIF_DEFAULTS.items():
                if not block.find_values(f"_atom_site.{tag}"):
                    atoms.loop.add_columns([f"_atom_site.{tag}"], value)
            b_factors = block.find_values("_atom_site.B_iso_or_equiv")
            has_b_factors = bool(b_factors) and not gemmi.cif.is_null(b_factors[0])
            found = gemmi.make_structure_from_block(block)
            if not len(parsed):
                parsed = found
            else:
                for model in found:
                    parsed.add_model(model)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{path}: not a readable mmCIF file: {error}") from None
    return parsed, has_b_factors


def _single_model(parsed: gemmi.Structure, number: int) -> gemmi.Structure:
    one = gemmi.Structure()
    one.add_model(parsed[number - 1])
    one.mod_residues = parsed.mod_residues
    return one


def _model(path: Path, number: int, parsed: gemmi.Structure, has_b_factors: bool) -> Model:
    try:
        return Model(path, number, *protein_chains(parsed, has_b_factors))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
