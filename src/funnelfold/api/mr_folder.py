"""The result of molecular replacement for one model, and the folder that holds its files."""

import hashlib
import json
import string
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from funnelfold.errors import InputError
from funnelfold.experiment.mr.phases import phase_columns
from funnelfold.experiment.mr.placing import Solution
from funnelfold.formats.crystal_files import write_phases, write_placed
from funnelfold.formats.files import UniqueNames, write_atomic
from funnelfold.formats.structures import Model
from funnelfold.protein.structure import Structure

FORMAT_VERSION = 1
SUFFIXES = ".json", ".pdb", ".cif", ".mtz"  # the first marks the others as whole
_LETTERS = string.ascii_uppercase + string.ascii_lowercase + string.digits


@dataclass(frozen=True)
class MrResult:
    """If the model could not be placed, `error` says why and the fields after it are empty."""

    model: Path
    number: int | None  # its place in the file, from 1; None if the file itself failed
    error: str | None = None
    rank: int | None = None
    z_score: float | None = None
    llg: float | None = None
    pack: int | None = None
    verdict: str | None = None
    copies: int | None = None  # of the model and the components together
    space_group: str | None = None
    rms: float | None = None  # Å, the error of the coordinates that the data suggest
    b_column: str | None = None  # what it was taken to hold
    trimmed: int | None = None  # residues
    notes: tuple[str, ...] = ()
    placed: Path | None = None
    phases: Path | None = None


def fingerprint(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()


def _uniquely_named(chains: list[Structure]) -> list[Structure]:
    """Each keeps its id unless that is blank or an earlier one has it."""
    given, named = {chain.labels.chain for chain in chains}, dict[str, Structure]()
    spare = (name for name in (*_LETTERS, *map("".join, product(_LETTERS, repeat=2))) if name not in given)
    for chain in chains:
        name = (
            chain.labels.chain
            if chain.labels.chain.strip() and chain.labels.chain not in named
            else next(spare)
        )
        named[name] = replace(chain, labels=replace(chain.labels, chain=name))
    return list(named.values())


def _files(stem: Path) -> list[Path]:
    return [stem.with_name(stem.name + suffix) for suffix in SUFFIXES]


def _stored(stem: Path, key: str) -> dict | None:
    """The record of the same job, finished or only started."""
    try:
        record = json.loads(_files(stem)[0].read_bytes())
        return record if (record["format"], record["key"]) == (FORMAT_VERSION, key) else None
    except OSError, ValueError, KeyError, TypeError:
        return None


@dataclass(frozen=True)
class MrFolder:
    jobs: dict[int, tuple[Path, str]]  # by a model's identity: its files' stem, and the key of its inputs

    @classmethod
    def claim(
        cls, path: Path, jobs: Sequence[tuple[Model, str]], inputs: Sequence[Path], overwrite: bool
    ) -> MrFolder:
        """Only files that this run would write can stand in its way, or be removed."""
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, and the results need a folder there. Choose another -o.")
        names, stems, stale = UniqueNames(), {}, []
        for model, key in jobs:
            name = Path(model.path.name.removesuffix(".gz")).stem
            name = names.claim(name if model.number == 1 else f"{name}_{model.number}", "model")
            stems[id(model)] = (stem := path / f"{name}_placed"), key
            if overwrite or not _stored(stem, key):
                stale += [file for file in _files(stem) if file.exists()]
        if used := {file.resolve() for file in stale} & {file.resolve() for file in inputs}:
            raise InputError(f"{min(used)} is an input, and the run would replace it. Choose another -o.")
        if stale and not overwrite:
            raise InputError(
                f"{stale[0]} comes from other inputs or options. Choose another folder, or pass --overwrite."
            )
        path.mkdir(parents=True, exist_ok=True)
        for file in stale:
            file.unlink()
        return cls(stems)

    def finished(self, model: Model) -> MrResult | None:
        stem, key = self.jobs[id(model)]
        if not (fields := (_stored(stem, key) or {}).get("result")):
            return None
        files = {name: stem.with_name(fields[name]) for name in ("placed", "phases")}
        result = MrResult(**fields | files | {"model": model.path, "notes": tuple(fields["notes"])})
        return result if all(file.exists() for file in files.values()) else None

    def write(self, model: Model, result: MrResult, solution: Solution) -> MrResult:
        stem, key = self.jobs[id(model)]
        (record, *_, phases), crystal = _files(stem), solution.crystal
        started = {"format": FORMAT_VERSION, "key": key}
        write_atomic(record, json.dumps(started))  # so that files left by an interrupt are known as ours
        chains = _uniquely_named([chain for each in solution.placements for chain in each.chains])
        placed = write_placed(stem, chains, crystal.cell, crystal.group)
        write_phases(phases, crystal.source.data, crystal.group, phase_columns(solution))
        fields = asdict(result) | {"model": str(result.model), "placed": placed.name, "phases": phases.name}
        write_atomic(record, json.dumps(started | {"result": fields}, indent=2) + "\n")
        return replace(result, placed=placed, phases=phases)
