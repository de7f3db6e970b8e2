"""Predicting every record of a FASTA file."""

import math
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from funnelfold.api.batch import Batch, Job, Outcome, attempt, prepare
from funnelfold.api.inputs import Inputs, TemplateFiles, file_digest
from funnelfold.api.resumable import exclusive
from funnelfold.api.run_folder import TABLE, RecordResult, RunFolder
from funnelfold.cluster import Cluster
from funnelfold.errors import FunnelfoldError, InputError
from funnelfold.formats.fasta import read_records
from funnelfold.formats.pdb import check_pdb_labels
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.pipeline import Predictor
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.msa import LONGEST_QUERY
from funnelfold.protein.structure import ResidueLabels, SequenceRecord

DEFAULTS = PredictOptions()
TABLE_WRITES = 100  # at most in a run, so that a record costs the same in a batch of any size
TASK = "Predicting the records"


def predict(
    fasta: Path | str,
    output: Path | str,
    options: PredictOptions = DEFAULTS,
    *,
    msa: Path | str | None = None,
    database: Path | str | None = None,
    restraints: Path | str | None = None,
    secondary: Path | str | None = None,
    template: TemplateFiles = None,
    library: Path | str | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress = SILENT,
) -> list[RecordResult]:
    """Write five ranked models of each record under `output`, and return a result for each.

    With several records, `msa`, `restraints` and `secondary` are folders with a file for each. `template` is
    one or several structure files or results of HHsearch. `scheduler` is the address of a Dask cluster.

    A record that is bad or fails has its `error` set, and the others go on. If none can be used, InputError
    is raised before any computing. Called again with the same input and options, it does only what is left.
    """
    dispatcher = Dispatcher.create(threads, progress)
    records, faults = read_records(fasta, LONGEST_QUERY)
    longest = max(len(each.sequence) for each in records if each.name not in faults)
    check_pdb_labels(ResidueLabels.consecutive(longest, options.first_residue))
    structures = Library.packaged() if library is None else Library.load(library)
    if options.contacts == "coevolution" and msa is None and database is None:
        raise InputError("Coevolution needs homologues; give an alignment (--msa) or a --database.")
    given = {"msa": msa, "restraints": restraints, "secondary": secondary}
    inputs = Inputs.assign(records, given, database, options.first_residue)
    inputs = inputs.assign_templates(records, template, structures)
    inputs.check_any([each for each in records if each.name not in faults])
    folder = RunFolder(Path(output), options, "packaged" if library is None else file_digest(library), inputs)
    with ExitStack() as stack:
        if scheduler is not None:
            dispatcher = replace(
                dispatcher, workers=stack.enter_context(Cluster.connect(scheduler, progress))
            )
        stack.enter_context(exclusive(folder.path))
        folder.claim(records, overwrite)
        return _run(Batch(folder, structures, dispatcher), records, inputs.faults | faults)


def predict_record(predictor: Predictor, record: SequenceRecord, folder: RunFolder) -> RecordResult:
    """One record of a claimed folder, with a predictor of the caller's making."""
    progress = predictor.dispatcher.progress
    job = prepare(record, folder, predictor.dispatcher)
    return _settle(attempt(predictor, job, progress.note) if isinstance(job, Job) else job, folder, progress)


def _settle(outcome: Outcome, folder: RunFolder, progress: Progress) -> RecordResult:
    record = outcome.record
    for note in outcome.notes:
        progress.note(note)
    if outcome.error:
        progress.note(f"{record.name} failed: {outcome.error}")
        return RecordResult(record.name, len(record.sequence), "failed", error=outcome.error)
    result = folder.publish(record, outcome.files)
    progress.note(f"{record.name}: {result.verdict} (pLDDT {result.plddt:.0f}, pTM {result.ptm:.2f}).")
    return result


def _outcomes(batch: Batch, pending: Sequence[SequenceRecord], alone: bool) -> Generator[Outcome]:
    if batch.dispatcher.workers is None:
        return batch.on_this_machine(pending)
    return batch.one_by_one(pending) if alone or not pending else batch.on_cluster(pending)


def _run(batch: Batch, records: list[SequenceRecord], faults: dict[str, str]) -> list[RecordResult]:
    folder, progress = batch.folder, batch.dispatcher.progress
    results = {
        each.name: _settle(Outcome(each, error=faults[each.name]), folder, progress)
        if each.name in faults
        else folder.finished(each) or RecordResult(each.name, len(each.sequence), "pending")
        for each in records
    }
    pending = [each for each in records if results[each.name].status == "pending"]
    if done := sum(result.status == "done" for result in results.values()):
        progress.note(f"{done} of {len(records)} records were already done in {folder.path}.")
    folder.write_table(results.values())
    counter = progress if len(pending) > 1 else SILENT
    counter.update(TASK, 0, len(pending))
    try:
        with closing(_outcomes(batch, pending, alone=len(records) == 1)) as outcomes:
            for count, outcome in enumerate(outcomes, 1):
                results[outcome.record.name] = _settle(outcome, folder, progress)
                counter.update(TASK, count, len(pending))
                if count % math.ceil(len(records) / TABLE_WRITES) == 0:
                    folder.write_table(results.values())
    except BaseException:
        with suppress(FunnelfoldError):  # a full disk must not hide the first cause
            folder.write_table(results.values())
        raise
    folder.write_table(results.values())
    if (failed := sum(result.status == "failed" for result in results.values())) and len(records) > 1:
        progress.note(f"{failed} of {len(records)} records failed; {folder.path / TABLE} gives each cause.")
    return list(results.values())
