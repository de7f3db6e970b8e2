"""Sharing out the records of a prediction: one after another, on processes, or on a cluster."""

import math
import threading
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from funnelfold.api.inputs import describe_alignment, file_digest
from funnelfold.api.loading import load_predictor
from funnelfold.api.record_files import Files, Origin, record_files
from funnelfold.api.run_folder import RunFolder
from funnelfold.errors import FunnelfoldError, InputError
from funnelfold.evidence.homologues import search_database
from funnelfold.kernels import announcing_compilation
from funnelfold.library.library import Library
from funnelfold.parallel import SERIAL, Dispatcher, WorkerDied, WorkersError
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.pipeline import Prediction, Predictor
from funnelfold.prediction.query import Query
from funnelfold.protein.domains import span_text
from funnelfold.protein.structure import SequenceRecord
from funnelfold.templates.choice import hits_in

FIXED_WORK = 20  # what a record costs whatever its length, in residues
WORK_FOR_PROCESSES = 600  # residues; a smaller batch would lose more by starting them than it gains
MEMORY_SHARE = 0.8  # of what is available
DIED = "Its worker died twice, most likely for lack of memory."
_BUGS = ArithmeticError, AssertionError, LookupError, RuntimeError, TypeError, ValueError


@dataclass(frozen=True, eq=False)
class Job:
    """A record with all that the user's files say about it, so that a worker needs none of them."""

    record: SequenceRecord
    query: Query
    origin: Origin
    database: Path | None = None
    threads: int = 1


@dataclass(frozen=True, eq=False)
class Outcome:
    record: SequenceRecord
    files: Files = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    error: str | None = None


def peak_memory(length: int, with_alignment: bool) -> float:
    """Bytes that a process needs at most. The network reads 640 residues at a time."""
    pairs = 1500 * min(length, 640) ** 2 + 220 * length**2
    return 0.6e9 + pairs * (2 if with_alignment else 1) + 0.3e9 * with_alignment


def prepare(record: SequenceRecord, folder: RunFolder, dispatcher: Dispatcher) -> Job | Outcome:
    inputs = folder.inputs
    try:
        query = inputs.read(record, dispatcher.progress)
        inputs.check_unchanged(record.name)
    except InputError as error:
        return Outcome(record, error=str(error))
    return Job(record, query, folder.origin(record.name), inputs.database and inputs.database.absolute())


def _describe(prediction: Prediction, first_residue: int) -> Iterator[str]:
    survey, query = prediction.survey, prediction.query
    for lead in hits_in(survey.templates, "lead"):
        span = span_text(slice(lead.query[0], lead.query[-1] + 1), first_residue)
        identity = lead.identity(query.sequence)
        yield f"template {lead.template.name} for residues {span}, {identity:.0%} identical."
    if len(survey.domains) > 1:
        yield f"domains {survey.domains.text(first_residue)}."
    if survey.regions:
        yield f"likely {', '.join(region.text(first_residue) for region in survey.regions)}."
    if query.bounds:
        met = query.bounds.measure(prediction.models[0].structure)[1]
        yield f"the first model satisfies {met.sum()} of your {len(met)} restraints."


def attempt(predictor: Predictor, job: Job, note: Callable[[str], None] | None = None) -> Outcome:
    """Predict one record, and write nothing. Without `note`, its notes wait in the outcome."""
    notes: list[str] = []
    record, query = job.record, job.query

    def say(*lines: str) -> None:
        for line in lines:
            (note or notes.append)(f"{record.name}: {line}")

    try:
        say(*record.notes)
        if job.database:
            query = replace(query, msa=search_database(record.sequence, job.database, predictor.dispatcher))
        say(*describe_alignment(query.msa) if query.msa else ())
        prediction = predictor.predict(query)
        say(*_describe(prediction, predictor.options.first_residue))
        return Outcome(record, record_files(record, prediction, predictor.options, job.origin), tuple(notes))
    except WorkersError:
        raise
    except (FunnelfoldError, MemoryError) as error:
        cause = str(error) or "Out of memory."
    except _BUGS as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"A fault in funnelfold, at {Path(place.filename).name}:{place.lineno}: {error!r}."
    return Outcome(record, notes=tuple(notes), error=cause)


_loading = threading.Lock()


@dataclass(frozen=True, eq=False)
class _Worker:
    """The function that a worker gets. Its first job loads the model."""

    options: PredictOptions
    library: Library | None  # None for the packaged one, which need not travel
    database: tuple[Path, str] | None = None  # and its digest, where the worker may see other files
    loaded: list[Predictor] = field(default_factory=list)

    def _load(self) -> Predictor:
        if self.database:
            path, digest = self.database
            if not path.is_file() or file_digest(path) != digest:
                raise WorkersError(f"--database must be at {path} on every worker, and one lacks that file.")
        return load_predictor(self.options, self.library or Library.packaged(), SERIAL)

    def __call__(self, job: Job) -> Outcome:
        with _loading:
            if not self.loaded:
                self.loaded.append(self._load())
        return attempt(replace(self.loaded[0], dispatcher=Dispatcher(job.threads)), job)


def _work(record: SequenceRecord) -> int:
    return len(record.sequence) + FIXED_WORK


@dataclass(frozen=True, eq=False)
class Batch:
    folder: RunFolder
    library: Library
    dispatcher: Dispatcher

    def one_by_one(self, records: Sequence[SequenceRecord]) -> Generator[Outcome]:
        """In this process, each record on all threads, and its decoys on the dispatcher's workers."""
        note = self.dispatcher.progress.note
        predictor = cache(lambda: load_predictor(self.folder.options, self.library, self.dispatcher))
        for record in records:
            note(f"{record.name}: {len(record.sequence)} residues.")
            with announcing_compilation(note):
                job = prepare(record, self.folder, self.dispatcher)
                outcome = attempt(predictor(), job, note) if isinstance(job, Job) else job
            yield outcome

    def on_this_machine(self, records: Sequence[SequenceRecord]) -> Generator[Outcome]:
        cores, total = self.dispatcher.threads, sum(map(_work, records))
        if cores == 1 or len(records) < 3 or total < WORK_FOR_PROCESSES:
            yield from self.one_by_one(records)
            return
        from funnelfold.processes import Processes, available_memory

        # The shortest goes first and alone, so that only one process downloads and compiles.
        first = min(records, key=_work)
        yield from self.one_by_one([first])
        memory, inputs = MEMORY_SHARE * available_memory(), self.folder.inputs

        def threads(record: SequenceRecord) -> int:
            """As large a share of the cores as it has of the memory, or of the work."""
            need = peak_memory(len(record.sequence), "msa" in inputs.files or inputs.database is not None)
            return min(max(math.ceil(cores * need / memory), cores * _work(record) // total), cores)

        dispatcher = replace(self.dispatcher, workers=Processes(cores))
        yield from self._side_by_side([x for x in records if x is not first], dispatcher, None, threads)

    def on_cluster(self, records: Sequence[SequenceRecord]) -> Generator[Outcome]:
        inputs = self.folder.inputs
        database = (inputs.database.absolute(), inputs.digest(inputs.database)) if inputs.database else None
        return self._side_by_side(records, self.dispatcher, database, lambda _: 1)

    def _side_by_side(
        self,
        records: Sequence[SequenceRecord],
        dispatcher: Dispatcher,
        database: tuple[Path, str] | None,
        threads: Callable[[SequenceRecord], int],
    ) -> Generator[Outcome]:
        """The longest first, so that no worker is left with a long one at the end."""
        refused: list[Outcome] = []

        def jobs() -> Iterator[Job]:
            for record in sorted(records, key=_work, reverse=True):
                job = prepare(record, self.folder, dispatcher)
                if isinstance(job, Job):
                    yield replace(job, threads=threads(record))
                else:
                    refused.append(job)

        library = None if self.folder.library == "packaged" else self.library
        worker = _Worker(self.folder.options, library, database)
        for job, outcome in dispatcher.as_finished(worker, jobs(), lambda job: job.threads):
            yield Outcome(job.record, error=DIED) if isinstance(outcome, WorkerDied) else outcome
            while refused:
                yield refused.pop()
        yield from refused
