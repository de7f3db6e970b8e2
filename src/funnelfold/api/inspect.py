"""Is a target worth refining: its crystal contacts, and whether the start is within its thermal ensemble."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from funnelfold.api.inputs import file_digest
from funnelfold.api.resumable import claim
from funnelfold.api.score import one_model
from funnelfold.api.starts import first_model
from funnelfold.errors import InputError
from funnelfold.experiment.crystal_contacts import CONTACT, KINDS, Contacts, crystal_images, find_contacts
from funnelfold.experiment.elastic_network import elastic_ensemble
from funnelfold.experiment.thermal import ThermalEnsemble, deviations
from funnelfold.formats.entries import Entry
from funnelfold.kernels import announcing_compilation
from funnelfold.parallel import Dispatcher
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.structure import Structure
from funnelfold.protein.vectors import Array
from funnelfold.refinement.focus import Region, in_focus, parse_focus
from funnelfold.scores.pairing import pair
from funnelfold.search.completion import complete
from funnelfold.search.packer import pack_side_chains
from funnelfold.selection.quality_models import mended, traced

ELASTIC, DYNAMICS = "elastic", "dynamics"
PAPER_LENGTH = 10.0  # ns


@dataclass(frozen=True, kw_only=True)
class InspectOptions:
    focus: str | None = None  # regions to judge apart, such as "45-58,75-79"
    chain: str | None = None  # by default the one that matches the start, or the longest
    dynamics: bool = False  # simulate, in place of the elastic-network estimate
    nanoseconds: float = PAPER_LENGTH
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.nanoseconds < math.inf or self.seed < 0:
            raise InputError("The simulation must last over 0 ns, and the seed must be 0 or more.")
        if not self.dynamics and self.nanoseconds != PAPER_LENGTH:
            raise InputError("--nanoseconds is the length of --dynamics; add that, or leave it out.")


DEFAULTS = InspectOptions()


@dataclass(frozen=True)
class InspectedResidue:
    residue: str  # the author's label
    amino_acid: str
    focus: bool
    crystal: int | None  # pairs of atoms in contact; None if the file has no usable symmetry
    oligomer: int
    ligand: int
    start_error: float | None  # Å
    fluctuation: float | None  # Å, RMS
    ensemble: str  # elastic or dynamics
    partners: str


@dataclass(frozen=True)
class InspectedRegion:
    region: str  # "all", or as in the focus
    residues: int
    crystal: int | None  # residues in contact
    oligomer: int
    ligand: int
    start_rmsd: float | None  # this and the next three: CA RMSD in Å, after a fit of the whole chain
    ensemble_to_reference: float | None
    ensemble_to_start: float | None
    closest_to_start: float | None
    start_within: bool | None
    ensemble: str


@dataclass(frozen=True)
class Inspection:
    residues: list[InspectedResidue]
    regions: list[InspectedRegion]  # the whole chain first


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


@dataclass(frozen=True, eq=False)
class _Findings:
    chain: Structure
    contacts: Contacts
    in_crystal: bool
    ensemble: ThermalEnsemble
    start: Array | None  # (L, 3)

    def _errors(self) -> Array:
        return (
            np.full(len(self.chain), np.nan) if self.start is None else deviations(self.start, self.chain.ca)
        )

    def residues(self, regions: list[Region]) -> Iterator[InspectedResidue]:
        chain, focus = self.chain, in_focus(regions, len(self.chain))
        for i, (error, motion) in enumerate(zip(self._errors(), self.ensemble.fluctuations(), strict=True)):
            crystal, oligomer, ligand = (int(self.contacts.counts[kind][i]) for kind in KINDS)
            yield InspectedResidue(
                chain.labels[i],
                chain.sequence[i],
                bool(focus[i]),
                crystal if self.in_crystal or crystal else None,
                oligomer,
                ligand,
                _number(error),
                _number(motion),
                self.ensemble.method,
                "; ".join(self.contacts.partners[i]),
            )

    def region(self, region: Region) -> InspectedRegion:
        crystal, oligomer, ligand = (int((self.contacts.counts[x][region.residues] > 0).sum()) for x in KINDS)
        errors, spread = self._errors()[region.residues], self.ensemble.spread(region.residues, self.start)
        return InspectedRegion(
            region.name,
            len(region.residues),
            crystal if self.in_crystal or crystal else None,
            oligomer,
            ligand,
            float(np.sqrt(np.nanmean(errors**2))) if np.isfinite(errors).any() else None,
            spread.to_reference if spread else None,
            spread.to_start if spread else None,
            spread.closest_to_start if spread else None,
            spread.start_within if spread else None,
            self.ensemble.method,
        )


def _chains(
    reference: Path, start: Path | None, chain: str | None, progress: Progress
) -> tuple[Entry, Structure, Array | None]:
    """The file, the traced residues of its chain, and the start's CA atoms beside them."""
    chains = first_model(reference, progress).named(chain)
    starts = one_model(start, 1, "Start", progress).chains if start else ()
    place = start
    try:
        chosen = pair(starts, chains).reference if starts else max(chains, key=len)
        place = reference
        structure = traced(chosen)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    if len(chains) > 1:
        progress.note(
            f"Of {len(chains)} chains, {chosen.labels.chain!r} is inspected; --chain picks another."
        )
    return Entry.read(reference, chosen), structure, pair(starts, [structure]).ca if starts else None


def _whole(structure: Structure, rng: np.random.Generator) -> Structure:
    """With every heavy atom. Only the side chains that it lacks are packed."""
    sound = mended(structure)
    completed = complete(sound)
    packed = pack_side_chains(sound, rng).coordinates
    return replace(
        sound, coordinates=np.where(completed.given[:, None, None], completed.structure.coordinates, packed)
    )


def _simulate(
    entry: Entry,
    structure: Structure,
    options: InspectOptions,
    output: Path,
    overwrite: bool,
    dispatcher: Dispatcher,
) -> Array:
    from funnelfold.experiment.dynamics import CHECKPOINT_FILES, ThermalRun

    nanoseconds, seed = options.nanoseconds, options.seed
    run = ThermalRun(_whole(structure, np.random.default_rng(seed)), nanoseconds, seed, output)
    identity = {"reference": file_digest(entry.path), "chain": structure.labels.chain, "seed": seed}
    files = [output / name for name in CHECKPOINT_FILES]
    claim(output, identity | {"steps_between_snapshots": run.schedule[0]}, files, overwrite, [entry.path])
    dispatcher.progress.note(
        f"Simulating {nanoseconds:g} ns in water. The paper's {PAPER_LENGTH:g} ns take days on a CPU, and "
        f"far less on a GPU. The run is saved in {output} every minute, and the same command resumes it."
    )
    return run.snapshots(dispatcher)


def inspect(
    reference: Path | str,
    start: Path | str | None = None,
    options: InspectOptions = DEFAULTS,
    *,
    output: Path | str | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> Inspection:
    """Contacts and thermal motion of a chain of `reference`, by residue and by region of the `focus`.

    The motion is an elastic-network estimate, or with `dynamics` a simulation, checkpointed in `output`.
    """
    dispatcher = Dispatcher.create(threads, progress)
    if options.dynamics != (output is not None):
        raise InputError("--dynamics and -o, the folder for its checkpoints, go together.")
    with announcing_compilation(progress.note):
        entry, structure, trace = _chains(
            Path(reference), Path(start) if start else None, options.chain, progress
        )
        regions = parse_focus(options.focus, structure.labels)
        try:
            images = crystal_images(entry, CONTACT)
        except InputError as error:
            images = None
            progress.note(str(error))
        contacts = find_contacts(entry, structure, images or [])
        if output is None:
            progress.note("Thermal motion is an elastic-network estimate; --dynamics simulates it.")
            ensemble = ThermalEnsemble(
                ELASTIC, elastic_ensemble(structure.ca, np.random.default_rng(options.seed)), structure.ca
            )
        else:
            snapshots = _simulate(entry, structure, options, Path(output), overwrite, dispatcher)
            ensemble = ThermalEnsemble(DYNAMICS, snapshots, structure.ca)
        findings = _Findings(structure, contacts, images is not None, ensemble, trace)
        whole = Region("all", np.arange(len(structure)))
        return Inspection(list(findings.residues(regions)), [findings.region(x) for x in (whole, *regions)])
