"""Molecular replacement: place models in a crystal, and say which of them solve it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from funnelfold.api.model_files import Paths, Unreadable, listed, model_files, models_of, refuse_if_all_failed
from funnelfold.api.mr_folder import MrFolder, MrResult, fingerprint
from funnelfold.errors import InputError
from funnelfold.experiment.mr.b_column import MEANINGS, BColumn, with_b_factors
from funnelfold.experiment.mr.body import Body
from funnelfold.experiment.mr.contents import MOST_COPIES, Contents, expected_share
from funnelfold.experiment.mr.crystal import Crystal
from funnelfold.experiment.mr.normalisation import normalise
from funnelfold.experiment.mr.placing import Solution
from funnelfold.experiment.mr.reference import as_given, pairings, superposed
from funnelfold.experiment.mr.search import search
from funnelfold.experiment.mr.verdict import VERDICTS, verdict, z_score
from funnelfold.formats.reflections import read_reflections
from funnelfold.formats.structures import Model, read_models
from funnelfold.parallel import SERIAL, Dispatcher
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.structure import Structure


@dataclass(frozen=True, kw_only=True)
class MrOptions:
    columns: str | None = None  # the label of the amplitudes or intensities
    copies: int | None = None  # of the model and of each component; by default from the solvent content
    chain: str | None = None  # of the models; by default all, as one rigid body
    b_column: BColumn | str = BColumn.AUTO
    trim: bool = True
    resolution: float | None = None  # Å
    seed: int = 0  # of the random placements

    def __post_init__(self) -> None:
        if self.b_column not in tuple(BColumn):
            raise InputError(f"--b-column is one of {', '.join(BColumn)}, not {self.b_column!r}.")
        if self.copies is not None and not 1 <= self.copies <= MOST_COPIES:
            raise InputError(f"--copies runs from 1 to {MOST_COPIES}, not {self.copies}.")
        if self.resolution is not None and not 0 < self.resolution < np.inf:
            raise InputError(f"--resolution is a length in Å above 0, not {self.resolution}.")
        if self.seed < 0:
            raise InputError(f"The seed must be 0 or more, not {self.seed}.")


DEFAULTS = MrOptions()


@dataclass(frozen=True, eq=False)
class _Prepared:
    """A model with true B-factors and without its unreliable residues."""

    chains: list[Structure]
    residues: int  # before trimming
    column: BColumn

    @classmethod
    def of(cls, chains: Sequence[Structure], options: MrOptions) -> _Prepared:
        kept, column = with_b_factors(chains, BColumn(options.b_column), options.trim)
        return cls(kept, sum(map(len, chains)), column)

    @property
    def trimmed(self) -> int:
        return self.residues - sum(map(len, self.chains))

    @property
    def note(self) -> str:
        return f"Its B column is taken to hold {MEANINGS[self.column]}."

    def body(self, crystal: Crystal) -> Body:
        return Body.prepare(self.chains, self.residues, crystal.resolution)


@dataclass(frozen=True, eq=False)
class Placer:
    """Checked data, components and reference, ready for any number of models."""

    crystal: Crystal
    options: MrOptions
    components: tuple[_Prepared, ...] = ()
    reference: tuple[Structure, ...] = ()

    @classmethod
    def prepare(
        cls,
        data: Path | str,
        components: Paths,
        reference: Path | str | None,
        options: MrOptions,
        progress: Progress,
    ) -> Placer:
        if reference is not None and options.copies is not None:
            raise InputError("With --reference the copies are those of the reference; leave out --copies.")
        source = normalise(read_reflections(data, options.columns, progress))
        placer = cls(Crystal.prepare(source, options.resolution), options)
        progress.note(
            f"The LLG is of {len(placer.crystal)} reflections, to {placer.crystal.resolution:.2f} Å."
        )
        if found := source.translation:
            offset = ", ".join(f"{each % 1:.2f}" for each in found.offset.round(2))
            progress.note(
                f"Translational NCS at ({offset}), {found.height:.0%} of the origin's peak, is allowed for."
            )
        for path in listed(components):
            chains = next(read_models(path)).chains
            try:
                component = _Prepared.of(chains, options)
                component.body(placer.crystal)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
            progress.note(f"{path}: {component.note} {component.trimmed} residues are trimmed.")
            placer = replace(placer, components=(*placer.components, component))
        return placer if reference is None else placer._with_reference(Path(reference), progress)

    def _with_reference(self, path: Path, progress: Progress) -> Placer:
        """A reference that does not explain the data where it lies is first placed by a search."""
        chains = next(read_models(path)).chains
        try:
            body = _Prepared.of(chains, MrOptions(trim=False)).body(self.crystal)
            contents = Contents.estimate(self.crystal, [body], 1)
            solution = as_given(self.crystal, body)
            if self._verdict(solution)[1] != "solved" or solution.placements[0].share < self._least_share(
                body
            ):
                moved = search(self.crystal, [body], contents, SERIAL)
                if self._verdict(moved)[1] == "unsolved":
                    progress.note(f"{path}: this reference does not explain the data, wherever it is put.")
                elif moved.llg > 1.1 * solution.llg:
                    solution, chains = moved, tuple(moved.placements[0].chains)
                    progress.note(f"{path}: it was not in the frame of the data, and has been moved there.")
        except InputError as error:
            raise InputError(f"The reference {path}: {error}") from None
        return replace(self, crystal=solution.crystal, reference=chains)

    def _least_share(self, body: Body) -> float:
        """At a wrong origin or hand, a true structure still explains some of the data, but less than this."""
        return 0.6 * expected_share(self.crystal, body)

    def _verdict(self, solution: Solution) -> tuple[float, str]:
        z = z_score(solution, np.random.default_rng(self.options.seed))
        return z, verdict(solution, z)

    def _superposed(self, parts: Sequence[_Prepared]) -> Solution:
        matches = [pairing for part in parts for pairing in pairings(part.chains, self.reference)]
        if len({id(each.reference) for each in matches}) < len(matches):
            raise InputError("it and a component match the same chain of the reference.")
        chains = dict.fromkeys(each.model for each in matches)
        bodies = {chain: Body.prepare([chain], len(chain), self.crystal.resolution) for chain in chains}
        return superposed(self.crystal, [(bodies[each.model], each) for each in matches])

    def _searched(
        self, parts: Sequence[_Prepared], dispatcher: Dispatcher
    ) -> tuple[Solution, list[str], bool]:
        """Also notes on the copies, and whether all that the user named were found."""
        bodies, asked = [part.body(self.crystal) for part in parts], self.options.copies
        contents = Contents.estimate(self.crystal, bodies, asked)
        solution = search(self.crystal, bodies, contents, dispatcher)
        placed = Counter(each.body for each in solution.placements)
        counts, notes = [placed[body] for body in bodies], []
        if set(counts) != {contents.likely}:
            why = "were asked for" if asked else f"would leave {contents.solvent:.0%} solvent"
            notes.append(f"Copies placed: {' + '.join(map(str, counts))}; {contents.likely} {why}.")
        return solution, notes, min(counts) >= (asked or 1)

    def place(self, model: Model, dispatcher: Dispatcher) -> tuple[MrResult, Solution]:
        chains = model.named(self.options.chain)
        try:
            own = _Prepared.of(chains, self.options)
            if self.reference:
                solution, notes, complete = self._superposed([own, *self.components]), list[str](), True
            else:
                solution, notes, complete = self._searched([own, *self.components], dispatcher)
        except InputError as error:
            raise InputError(f"{model.path}: {error}") from None
        z, word = self._verdict(solution)
        group, given = solution.crystal.group.xhm(), self.crystal.source.data.group.xhm()
        if group != given and word != "unsolved":
            notes.append(f"It fits space group {group} better than {given}.")
        if len(chains) > 1 and not self.reference:
            notes.append(f"Its {len(chains)} chains move as one body; --chain picks one.")
        return MrResult(
            model.path,
            model.number,
            z_score=z,
            llg=solution.llg,
            pack=solution.pack,
            verdict="possible" if word == "solved" and not complete else word,
            copies=len(solution.placements),
            space_group=group,
            rms=float(np.mean([each.rms for each in solution.placements])),
            b_column=own.column.value,
            trimmed=own.trimmed,
            notes=(own.note, *notes),
        ), solution

    def key(self, model: Model) -> str:
        """Of all that decides a model's result."""
        data, others = self.crystal.source.data, [chain for each in self.components for chain in each.chains]
        chains = [
            (each.sequence, each.labels.chain, each.labels.numbers, each.coordinates, each.b_factors)
            for each in (*model.chains, *others, *self.reference)
        ]
        crystal = data.cell.parameters, data.group.xhm(), data.indices, data.values, data.sigmas
        return fingerprint(
            replace(self.options, b_column=str(self.options.b_column)),
            len(others),
            len(self.reference),
            *crystal,
            *(part for chain in chains for part in chain),
        )


def _ranked(results: list[MrResult]) -> list[MrResult]:
    refuse_if_all_failed([each.error for each in results])
    done = [each for each in results if not each.error]
    done.sort(key=lambda each: (VERDICTS.index(str(each.verdict)), -(each.llg or 0)))
    return [replace(each, rank=rank) for rank, each in enumerate(done, 1)] + [
        each for each in results if each.error
    ]


def mr(
    models: Paths,
    data: Path | str,
    output: Path | str | None = None,
    options: MrOptions = DEFAULTS,
    *,
    components: Paths = (),
    reference: Path | str | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> list[MrResult]:
    """Place each model in the crystal, together with any further `components`, and rank them, best first.

    With a `reference`, the crystal's known structure, models are superposed on it and there is no search.
    `output` is a folder for the placed models and their phases; called again, it does only what is left.
    A model that fails has its `error` set; if all fail, InputError is raised.
    """
    dispatcher = Dispatcher.create(threads, progress)
    jobs = [model for path in model_files(models, progress) for model in models_of(path)]
    refuse_if_all_failed([job.error if isinstance(job, Unreadable) else None for job in jobs])
    placer = Placer.prepare(data, components, reference, options, progress)
    proteins = {job.chains[0].sequence for job in jobs if isinstance(job, Model)}
    if len(proteins) > 1 and reference is None and not placer.components:
        progress.note("Each model is tried alone. For the parts of one crystal, give the others as --with.")
    folder = None
    if output is not None:
        inputs = [Path(data), *listed(components), *listed(reference or ()), *(job.path for job in jobs)]
        keys = {id(job): (job, placer.key(job)) for job in jobs if isinstance(job, Model)}
        folder = MrFolder.claim(Path(output), list(keys.values()), inputs, overwrite)

    def attempt(job: Model | Unreadable) -> MrResult:
        if isinstance(job, Unreadable):
            return MrResult(*job)
        if folder and (earlier := folder.finished(job)):
            return earlier
        try:
            result, solution = placer.place(job, SERIAL if placer.reference else dispatcher)
        except InputError as error:
            return MrResult(job.path, job.number, str(error))
        return folder.write(job, result, solution) if folder else result

    # A search shares out its own work, which keeps its memory bounded and lets an interrupt end it at once.
    outer = dispatcher if placer.reference else replace(dispatcher, threads=1)
    return _ranked(outer.map(attempt, jobs, "Placing models" if len(jobs) > 1 else ""))
