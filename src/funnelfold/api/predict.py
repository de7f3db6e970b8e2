"""Predicting every record of a FASTA file."""

from collections.abc import Iterator
from pathlib import Path

from funnelfold.api.inputs import NO_INPUTS, Inputs, TemplateFiles, describe_alignment, file_digest
from funnelfold.api.loading import load_predictor
from funnelfold.api.run_folder import RecordResult, RunFolder
from funnelfold.errors import FunnelfoldError, InputError
from funnelfold.formats.fasta import read_sequences
from funnelfold.formats.pdb import check_pdb_labels
from funnelfold.kernels import announcing_compilation
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.pipeline import Predictor
from funnelfold.prediction.survey import Survey
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.domains import span_text
from funnelfold.protein.msa import LONGEST_QUERY
from funnelfold.protein.structure import ResidueLabels, SequenceRecord
from funnelfold.templates.choice import hits_in

DEFAULTS = PredictOptions()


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
    progress: Progress = SILENT,
) -> list[RecordResult]:
    """Write five ranked models of each record under `output`, and return a result for each.

    With several records, `msa`, `restraints` and `secondary` are folders with a file for each. `template` is
    one or several structure files or results of HHsearch.

    Bad input raises InputError before any computing. A record that fails later has its `error` set, and the
    others go on. Called again with the same input and options, it does only what is left.
    """
    dispatcher = Dispatcher.create(threads, progress)
    records = read_sequences(fasta, LONGEST_QUERY)
    check_pdb_labels(
        ResidueLabels.consecutive(max(len(each.sequence) for each in records), options.first_residue)
    )
    structures = Library.packaged() if library is None else Library.load(library)
    if options.contacts == "coevolution" and msa is None and database is None:
        raise InputError("Coevolution needs homologues; give an alignment (--msa) or a --database.")
    given = {"msa": msa, "restraints": restraints, "secondary": secondary}
    inputs = Inputs.check(records, given, database, options.first_residue)
    inputs = inputs.with_templates(records, template, structures)
    origin = "packaged" if library is None else file_digest(library)
    folder = RunFolder(Path(output), options, origin, inputs.digests())
    folder.claim(records, overwrite, inputs.paths())
    results = [
        folder.finished(each) or RecordResult(each.name, len(each.sequence), "pending") for each in records
    ]
    pending = [index for index, result in enumerate(results) if result.status == "pending"]
    if len(pending) < len(records):
        progress.note(
            f"{len(records) - len(pending)} of {len(records)} records were already done in {output}."
        )
    folder.write_table(results)
    if pending:
        predictor = load_predictor(options, structures, dispatcher)
        with announcing_compilation(progress.note):
            for index in pending:
                record = records[index]
                progress.note(
                    f"{record.name}: {len(record.sequence)} residues, record {index + 1} of {len(records)}."
                )
                results[index] = predict_record(predictor, record, folder, inputs)
                folder.write_table(results)
    return results


def _describe_survey(survey: Survey, sequence: str, first_residue: int) -> Iterator[str]:
    for lead in hits_in(survey.templates, "lead"):
        span = span_text(slice(lead.query[0], lead.query[-1] + 1), first_residue)
        yield f"template {lead.template.name} for residues {span}, {lead.identity(sequence):.0%} identical"
    if len(survey.domains) > 1:
        yield f"domains {survey.domains.text(first_residue)}"
    if survey.regions:
        yield "likely " + ", ".join(region.text(first_residue) for region in survey.regions)


def predict_record(
    predictor: Predictor, record: SequenceRecord, folder: RunFolder, inputs: Inputs = NO_INPUTS
) -> RecordResult:
    note = predictor.dispatcher.progress.note
    for change in record.notes:
        note(f"{record.name}: {change}")
    try:
        query = inputs.query(record, predictor.dispatcher)
        for line in describe_alignment(query.msa) if query.msa else ():
            note(f"{record.name}: {line}")
        prediction = predictor.predict(query)
        folder.write(record, prediction)
    except (FunnelfoldError, MemoryError) as error:
        cause = str(error) or "Out of memory."
        note(f"{record.name} failed: {cause}")
        return RecordResult(record.name, len(record.sequence), "failed", error=cause)
    result = folder.finished(record)
    assert result is not None
    for line in _describe_survey(prediction.survey, record.sequence, predictor.options.first_residue):
        note(f"{record.name}: {line}.")
    if query.bounds:
        met = query.bounds.measure(prediction.models[0].structure)[1]
        note(f"{record.name}: the first model satisfies {met.sum()} of your {len(met)} restraints.")
    note(f"{record.name}: {result.verdict} (pLDDT {result.plddt:.0f}, pTM {result.ptm:.2f}).")
    return result
