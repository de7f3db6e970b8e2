"""Molecular dynamics in OpenMM: a short restrained run for refining, and the CASP9 thermal ensemble."""

import io
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import openmm
from openmm import app, unit

from funnelfold.errors import FunnelfoldError
from funnelfold.formats.atoms import list_atoms
from funnelfold.formats.files import write_atomic
from funnelfold.parallel import Dispatcher
from funnelfold.protein.residues import RESIDUE_NAMES
from funnelfold.protein.structure import Structure
from funnelfold.protein.vectors import Array

TEMPERATURE = 300.0  # K
FRICTION = 1.0  # per ps
ANGSTROM, KCAL = 0.1, 4.184  # in OpenMM's nm and kJ
BLOCK = 10  # steps between looks at the clock and at Ctrl-C
MINIMISER_STEPS = 100

WATER_STEP, PADDING, WATER_CUTOFF = 0.002, 1.0, 0.9  # ps, nm, nm
LONGEST_INTERVAL, FEWEST_SNAPSHOTS = 10.0, 20  # ps between snapshots, unless that gives too few
CHECKPOINT_SECONDS = 60.0
ESTIMATE_SECONDS = 20.0  # of running, after which the time left is told
CHECKPOINT_FILES = "dynamics_system.xml", "dynamics_state.npz"

IMPLICIT_STEP, HYDROGEN_MASS, IMPLICIT_CUTOFF = 0.004, 3.0, 1.5  # ps, amu, nm


@contextmanager
def _using_threads(threads: int) -> Iterator[None]:
    """OpenMM makes contexts of its own, so the limit is the whole process's until the block ends."""
    platform, variable = openmm.Platform.getPlatformByName("CPU"), "OPENMM_CPU_THREADS"
    default, environment = platform.getPropertyDefaultValue("Threads"), os.environ.get(variable)
    platform.setPropertyDefaultValue("Threads", str(threads))
    os.environ[variable] = str(threads)  # the Ewald sum reads only this
    try:
        yield
    finally:
        platform.setPropertyDefaultValue("Threads", default)
        if environment is None:
            os.environ.pop(variable, None)
        else:
            os.environ[variable] = environment


@contextmanager
def _simulating(seed: int, threads: int) -> Iterator[None]:
    """OpenMM places hydrogens and ions by Python's global generator, and fails with its own exceptions."""
    earlier = random.getstate()
    random.seed(seed)
    try:
        with _using_threads(threads):
            yield
    except (openmm.OpenMMException, ValueError) as error:
        raise FunnelfoldError(
            f"The simulation failed: {str(error).splitlines()[0]} Bad clashes are the usual cause; "
            "`funnelfold refine --strategy reference` removes them."
        ) from None
    finally:
        random.setstate(earlier)


def _prepared(structure: Structure, force_field: app.ForceField) -> tuple[app.Modeller, Array]:
    """With hydrogens, each segment a chain and X as Gly; and each residue's CA, or -1 for a lone one."""
    topology, places, taken = app.Topology(), [], []
    for segment in np.split(np.arange(len(structure)), np.flatnonzero(~structure.bonded_to_next[:-1]) + 1):
        if len(segment) == 1:
            continue
        sequence = structure.sequence[segment[0] : segment[-1] + 1].replace("X", "G")
        piece, chain = Structure.numbered(sequence, structure.coordinates[segment]), topology.addChain()
        residues = [topology.addResidue(RESIDUE_NAMES[kind], chain) for kind in piece.types]
        for residue, name, *place, _ in list_atoms(piece):
            topology.addAtom(name, app.Element.getBySymbol(name[0]), residues[residue])
            places.append(openmm.Vec3(*place) * ANGSTROM)
        taken += segment.tolist()
    topology.createStandardBonds()
    topology.createDisulfideBonds(places * unit.nanometer)
    modeller, ca = app.Modeller(topology, places * unit.nanometer), np.full(len(structure), -1)
    modeller.addHydrogens(force_field)
    ca[taken] = [atom.index for atom in modeller.topology.atoms() if atom.name == "CA"]
    return modeller, ca


def _context(system: openmm.System, step: float, rng: np.random.Generator) -> openmm.Context:
    """On the fastest platform that works: a GPU if there is one."""
    integrator = openmm.LangevinMiddleIntegrator(TEMPERATURE, FRICTION, step)
    integrator.setRandomNumberSeed(int(rng.integers(1, 2**31)))
    return openmm.Context(system, integrator)


def _begin(context: openmm.Context, positions: unit.Quantity, rng: np.random.Generator) -> None:
    context.setPositions(positions)
    openmm.LocalEnergyMinimizer.minimize(context, maxIterations=MINIMISER_STEPS)
    context.setVelocitiesToTemperature(TEMPERATURE, int(rng.integers(1, 2**31)))


def _trace(context: openmm.Context, ca: Array) -> Array:
    places = context.getState(getPositions=True).getPositions(asNumpy=True).value_in_unit(unit.angstrom)
    return np.where(ca[:, None] >= 0, places[ca], np.nan)


def _schedule(picoseconds: float, step: float, longest_interval: float) -> tuple[int, int]:
    """The steps between snapshots, and in all."""
    interval = max(round(min(longest_interval, picoseconds / FEWEST_SNAPSHOTS) / step), 1)
    return interval, interval * max(round(picoseconds / step / interval), FEWEST_SNAPSHOTS)


def _steps(context: openmm.Context, done: int, total: int, interval: int) -> Iterator[int]:
    """Run on, stopping after every block and at every multiple of the interval to say how far it is."""
    while done < total:
        count = min(BLOCK, interval - done % interval)
        context.getIntegrator().step(count)
        done += count
        yield done


def restrained_trajectory(
    structure: Structure, stiffness: Array, picoseconds: float, seed: int, dispatcher: Dispatcher
) -> Array:
    """(S, L, 3) CA atoms from ff14SB in implicit water, each on a spring of `stiffness` kcal/mol/Å²."""
    rng, (interval, total) = np.random.default_rng(seed), _schedule(picoseconds, IMPLICIT_STEP, 0.5)
    with _simulating(seed, dispatcher.threads):
        force_field = app.ForceField("amber14/protein.ff14SB.xml", "implicit/obc2.xml")
        modeller, ca = _prepared(structure, force_field)
        system = force_field.createSystem(
            modeller.topology,
            nonbondedMethod=app.CutoffNonPeriodic,
            nonbondedCutoff=IMPLICIT_CUTOFF * unit.nanometer,
            constraints=app.HBonds,
            hydrogenMass=HYDROGEN_MASS * unit.amu,
        )
        springs = openmm.CustomExternalForce("k / 2 * ((x - x0)^2 + (y - y0)^2 + (z - z0)^2)")
        for name in ("k", "x0", "y0", "z0"):
            springs.addPerParticleParameter(name)
        for i in np.flatnonzero(ca >= 0):
            springs.addParticle(
                int(ca[i]), [stiffness[i] * KCAL / ANGSTROM**2, *(structure.ca[i] * ANGSTROM).tolist()]
            )
        system.addForce(springs)
        context, snapshots = _context(system, IMPLICIT_STEP, rng), []
        _begin(context, modeller.positions, rng)
        for done in _steps(context, 0, total, interval):
            dispatcher.progress.update("Simulating", done, total)
            snapshots += [_trace(context, ca)] if done % interval == 0 else []
    return np.where(np.isnan(snapshots), structure.ca, snapshots)


def _solvated(structure: Structure) -> tuple[openmm.System, unit.Quantity, Array]:
    force_field = app.ForceField("amber99sb.xml", "tip3p.xml")
    modeller, ca = _prepared(structure, force_field)
    modeller.addSolvent(force_field, padding=PADDING * unit.nanometer, boxShape="dodecahedron")
    system = force_field.createSystem(
        modeller.topology, nonbondedMethod=app.PME, nonbondedCutoff=WATER_CUTOFF, constraints=app.HBonds
    )
    system.addForce(openmm.MonteCarloBarostat(1 * unit.bar, TEMPERATURE))
    return system, modeller.positions, ca


@dataclass(frozen=True, eq=False)
class ThermalRun:
    """The paper's simulation, of the chain alone. From its folder it can be resumed, or lengthened."""

    structure: Structure  # with every heavy atom
    nanoseconds: float
    seed: int
    folder: Path

    @property
    def schedule(self) -> tuple[int, int]:
        return _schedule(1000 * self.nanoseconds, WATER_STEP, LONGEST_INTERVAL)

    def _save(self, context: openmm.Context, done: int, ca: Array, snapshots: list[Array]) -> None:
        state, buffer = context.getState(getPositions=True, getVelocities=True), io.BytesIO()
        np.savez(
            buffer,
            done=done,
            ca=ca,
            snapshots=np.array(snapshots, np.float32),
            positions=state.getPositions(asNumpy=True) / unit.nanometer,
            velocities=state.getVelocities(asNumpy=True) / (unit.nanometer / unit.picosecond),
            box=state.getPeriodicBoxVectors(asNumpy=True) / unit.nanometer,
        )
        write_atomic(self.folder / CHECKPOINT_FILES[1], buffer.getvalue())

    def _opened(self, note: Callable[[str], None]) -> tuple[openmm.Context, int, Array, list[Array]]:
        system_file, state_file = (self.folder / name for name in CHECKPOINT_FILES)
        if not (system_file.exists() and state_file.exists()):
            (system, positions, ca), rng = _solvated(self.structure), np.random.default_rng(self.seed)
            write_atomic(system_file, openmm.XmlSerializer.serialize(system))
            context = _context(system, WATER_STEP, rng)
            _begin(context, positions, rng)
            self._save(context, 0, ca, [])
            return context, 0, ca, []
        with np.load(state_file) as saved:
            done, system = int(saved["done"]), openmm.XmlSerializer.deserialize(system_file.read_text())
            context = _context(system, WATER_STEP, np.random.default_rng([self.seed, done]))
            context.setPeriodicBoxVectors(*saved["box"])
            context.setPositions(saved["positions"])
            context.setVelocities(saved["velocities"])
            note(f"Resuming {self.folder} from {done * WATER_STEP / 1000:g} ns.")
            return context, done, saved["ca"], list(saved["snapshots"])

    def snapshots(self, dispatcher: Dispatcher) -> Array:
        """(S, L, 3) CA atoms from the second half of the run."""
        (interval, total), progress = self.schedule, dispatcher.progress
        with _simulating(self.seed, dispatcher.threads):
            context, first, ca, snapshots = self._opened(progress.note)
            platform, atoms = context.getPlatform().getName(), context.getSystem().getNumParticles()
            progress.note(f"The box holds {atoms} atoms, and runs on OpenMM's {platform} platform.")
            began = saved = time.monotonic()
            told = False
            for done in _steps(context, first, total, interval):
                snapshots += [_trace(context, ca)] if done % interval == 0 else []
                if (now := time.monotonic()) - saved > CHECKPOINT_SECONDS or done == total:
                    self._save(context, done, ca, snapshots)
                    saved = now
                if not told and (told := now - began > ESTIMATE_SECONDS):
                    hours = (now - began) * (total - done) / (done - first) / 3600
                    progress.note(f"At this speed the simulation ends in {hours:.1f} hours.")
                progress.update("Simulating", done, total)
        return np.array(snapshots[total // interval // 2 : total // interval])
