"""Score models, against a reference or alone."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from funnelfold.errors import InputError
from funnelfold.formats.structures import Model, find_structure_files, split_models
from funnelfold.parallel import Dispatcher
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.structure import Structure
from funnelfold.scores.applicability import NotApplicableError
from funnelfold.scores.catalogue import SCORES, choose_scores
from funnelfold.scores.comparison import Comparison
from funnelfold.scores.molprobity import Outlier, Validation
from funnelfold.scores.pairing import Pairing, pair
from funnelfold.scores.per_residue import ResidueScores, residue_scores
from funnelfold.scores.sphere_grinder import SphereVariant

PathLike = Path | str
Job = tuple[Path, int, Callable[[], Model]]  # a file, a model's place in it, and what reads that model
LISTED_ERRORS = 5


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    chain: str | None = None  # of the models; by default the one that matches the reference, or the longest
    reference_chain: str | None = None
    reference_model: int = 1  # its place in an ensemble
    sphere_grinder: SphereVariant | str = SphereVariant.CASP
    per_residue: bool = False  # these three fill the results' fields of like name
    outliers: bool = False
    superposed: bool = False


DEFAULTS = ScoreOptions()


@dataclass(frozen=True)
class Match:
    """How a model's residues were matched to the reference's."""

    reference_chain: str
    reference_model: int
    residues: int  # pairs
    identity: float  # 0 to 1
    coverage: float  # the share of the reference's CA atoms that the model has


@dataclass(frozen=True)
class ModelScores:
    """One model's result. If it could not be scored, `error` says why and the fields after it are empty."""

    model: Path
    number: int | None  # its place in the file, from 1; None if the file itself failed
    error: str | None = None
    chain: str | None = None
    match: Match | None = None
    scores: Mapping[str, float | None] = field(default_factory=dict)  # None if it does not apply; see `notes`
    improvements: Mapping[str, float | None] = field(default_factory=dict)  # on the start; positive is better
    notes: tuple[str, ...] = ()
    per_residue: tuple[ResidueScores, ...] = ()
    outliers: tuple[Outlier, ...] = ()
    superposed: Structure | None = None  # the scored chain, in the reference's frame


@dataclass(frozen=True)
class Scorer:
    """A checked reference, start and options, ready for any number of models."""

    names: tuple[str, ...]
    options: ScoreOptions
    references: tuple[Structure, ...] = ()
    start: ModelScores | None = None
    start_chain: tuple[Structure, ...] = ()  # without a reference, what the models must match

    @classmethod
    def prepare(
        cls,
        reference: PathLike | None,
        start: PathLike | None,
        scores: str | Iterable[str] | None,
        options: ScoreOptions,
        progress: Progress,
    ) -> Scorer:
        scorer = cls(choose_scores(scores, reference is not None), options)
        if options.sphere_grinder not in tuple(SphereVariant):
            raise InputError(f"SphereGrinder's variants are {', '.join(SphereVariant)}.")
        if reference is not None:
            chains = one_model(reference, options.reference_model, "Reference", progress)
            scorer = replace(scorer, references=chains.named(options.reference_chain))
        elif options.superposed or options.reference_chain is not None or options.reference_model != 1:
            raise InputError("Superposing, or choosing a reference's chain or model, needs --reference.")
        if start is not None:
            first = one_model(start, 1, "Start", progress)
            # A start is often one chain cut from the models' complex, under any name.
            chain = options.chain if len(first.chains) > 1 else None
            baseline = replace(scorer, options=replace(options, chain=chain))._score(first)
            for note in baseline.notes[len(first.notes) :]:
                progress.note(f"Start {start}: {note}")
            scorer = replace(scorer, start=baseline, start_chain=first.named(baseline.chain))
        return scorer

    def stream(self, files: list[Path], dispatcher: Dispatcher) -> Iterator[ModelScores]:
        """Results in the models' order and in constant memory; InputError instead if every one fails."""
        if not files:
            raise InputError("Give at least one model to score.")
        failures: list[ModelScores] | None = []  # held back until a model succeeds
        for result in dispatcher.stream_in_processes(self._attempt, _jobs(files, dispatcher.progress)):
            if failures is not None and result.error:
                failures.append(result)
                continue
            yield from failures or ()
            yield result
            failures = None
        if failures is not None:
            errors = list(dict.fromkeys(str(failure.error) for failure in failures))
            heading = [] if len(errors) == 1 else [f"None of the {len(failures)} models can be scored."]
            raise InputError("\n  ".join(heading + errors[:LISTED_ERRORS]))

    def _attempt(self, job: Job | ModelScores) -> ModelScores:
        if isinstance(job, ModelScores):
            return job
        path, number, read = job
        try:
            return self._score(read())
        except InputError as error:
            return ModelScores(path, number, str(error))

    def _score(self, model: Model) -> ModelScores:
        options, notes = self.options, list(model.notes)
        chains = model.named(options.chain)
        comparison = match = superposed = None
        if self.references:
            pairing = _pair(model, chains, self.references, "reference")
            comparison = Comparison(pairing, SphereVariant(options.sphere_grinder))
            structure, reference_chain = pairing.model, pairing.reference.labels.chain
            match = Match(
                reference_chain,
                options.reference_model,
                len(pairing.alignment),
                pairing.identity,
                pairing.coverage,
            )
            if options.superposed:
                superposed = replace(structure, coordinates=comparison.gdt.frame.apply(structure.coordinates))
        else:
            structure = (
                _pair(model, chains, self.start_chain, "start").model if self.start else max(chains, key=len)
            )
        if len(chains) > 1:
            notes.append(
                f"Of {len(chains)} chains only {structure.labels.chain!r} is scored; --chain picks another."
            )
        validation = Validation(structure)
        values, reasons = _evaluate(self.names, validation, comparison)
        return ModelScores(
            model.path,
            model.number,
            chain=structure.labels.chain,
            match=match,
            scores=values,
            improvements=_improvements(values, self.start.scores) if self.start else {},
            notes=(*notes, *reasons),
            per_residue=tuple(residue_scores(validation, comparison)) if options.per_residue else (),
            outliers=tuple(validation.outliers()) if options.outliers else (),
            superposed=superposed,
        )


def _jobs(files: list[Path], progress: Progress) -> Iterator[Job | ModelScores]:
    """A job for each model, and at once the result for a file that cannot be split into models."""
    for done, path in enumerate(files):
        if len(files) > 1:
            progress.update("Scoring", done, len(files))
        try:
            for number, read in enumerate(split_models(path), 1):
                yield path, number, read
        except InputError as error:
            yield ModelScores(path, None, str(error))
    if len(files) > 1:
        progress.update("Scoring", len(files), len(files))


def one_model(path: PathLike, number: int, role: str, progress: Progress) -> Model:
    chosen, count = None, 0
    for count, read in enumerate(split_models(path), 1):
        chosen = read() if count == number else chosen
    if chosen is None:
        raise InputError(f"{path}: has no model {number}; it holds {count}.")
    for note in (*([f"Model {number} of its {count} is used."] if count > 1 else []), *chosen.notes):
        progress.note(f"{role} {path}: {note}")
    return chosen


def _pair(model: Model, chains: tuple[Structure, ...], others: tuple[Structure, ...], role: str) -> Pairing:
    try:
        return pair(chains, others, role)
    except InputError as error:
        raise InputError(f"{model.path}: {error}") from None


def _evaluate(
    names: tuple[str, ...], validation: Validation, comparison: Comparison | None
) -> tuple[dict[str, float | None], list[str]]:
    """The scores, and a sentence for each reason that leaves some out."""
    values: dict[str, float | None] = dict.fromkeys(names)
    lacking: dict[str, list[str]] = {}
    for name in names:
        try:
            values[name] = getattr(comparison if SCORES[name].needs_reference else validation, name)
        except NotApplicableError as reason:
            lacking.setdefault(str(reason), []).append(name)
    return values, [f"No {', '.join(absent)}, because {reason}." for reason, absent in lacking.items()]


def _improvements(
    after: Mapping[str, float | None], before: Mapping[str, float | None]
) -> dict[str, float | None]:
    return {
        name: None if new is None or (old := before[name]) is None else SCORES[name].better * (new - old)
        for name, new in after.items()
    }


def score(
    models: PathLike | Iterable[PathLike],
    reference: PathLike | None = None,
    *,
    start: PathLike | None = None,
    scores: str | Iterable[str] | None = None,
    options: ScoreOptions = DEFAULTS,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> list[ModelScores]:
    """Score every model in some files and folders, as CASP does.

    Without a reference there are MolProbity's scores only. With a `start`, each score is also given as an
    improvement on that model. A model that fails has its `error` set; if all fail, InputError is raised.
    """
    dispatcher = Dispatcher.create(threads, progress)
    files = find_structure_files([models] if isinstance(models, Path | str) else models, progress)
    return list(Scorer.prepare(reference, start, scores, options, progress).stream(files, dispatcher))
