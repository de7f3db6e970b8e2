"""Dividing every record of a FASTA file into domains."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from funnelfold.api.inputs import Inputs, TemplateFiles, describe_alignment
from funnelfold.api.loading import load_predictor
from funnelfold.errors import FunnelfoldError
from funnelfold.evidence.domains import Region
from funnelfold.formats.fasta import read_sequences
from funnelfold.formats.pdb import check_pdb_labels
from funnelfold.formats.tables import Row
from funnelfold.kernels import announcing_compilation
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.pipeline import Predictor
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.domains import Domains
from funnelfold.protein.msa import LONGEST_QUERY
from funnelfold.protein.structure import ResidueLabels, SequenceRecord

DEFAULTS = PredictOptions()


@dataclass(frozen=True, eq=False)
class DomainResult:
    name: str
    first_residue: int  # the number of index 0
    domains: Domains | None = None  # unless the record failed
    regions: tuple[Region, ...] = ()
    error: str | None = None

    def row(self) -> Row:
        """What `funnelfold domains` prints, in the user's numbering."""
        if self.domains is None:
            return {"target": self.name, "error": self.error}
        return {
            "target": self.name,
            "domains": len(self.domains),
            "boundaries": self.domains.text(self.first_residue),
            "regions": "; ".join(region.text(self.first_residue) for region in self.regions),
        }


@dataclass(frozen=True, eq=False)
class DomainBatch:
    """Checked input. Iterating computes each record's result in turn."""

    records: list[SequenceRecord]
    inputs: Inputs
    predictor: Predictor

    @classmethod
    def prepare(
        cls,
        fasta: Path | str,
        options: PredictOptions,
        dispatcher: Dispatcher,
        *,
        msa: Path | str | None,
        template: TemplateFiles,
        library: Path | str | None,
    ) -> DomainBatch:
        records = read_sequences(fasta, LONGEST_QUERY)
        longest = max(len(record.sequence) for record in records)
        check_pdb_labels(ResidueLabels.consecutive(longest, options.first_residue))
        inputs = Inputs.check(records, {"msa": msa}, None, options.first_residue)
        structures = Library.packaged() if library is None else Library.load(library)
        inputs = inputs.with_templates(records, template, structures)
        options = replace(options, contacts="language-model")
        return cls(records, inputs, load_predictor(options, structures, dispatcher))

    def __iter__(self) -> Iterator[DomainResult]:
        with announcing_compilation(self.predictor.dispatcher.progress.note):
            yield from map(self._result, self.records)

    def _result(self, record: SequenceRecord) -> DomainResult:
        dispatcher, result = self.predictor.dispatcher, DomainResult(record.name, self.inputs.first_residue)
        try:
            query = self.inputs.query(record, dispatcher)
            for note in (*record.notes, *(describe_alignment(query.msa) if query.msa else ())):
                dispatcher.progress.note(f"{record.name}: {note}")
            survey = self.predictor.survey(query)
        except (FunnelfoldError, MemoryError) as error:
            cause = str(error) or "Out of memory."
            dispatcher.progress.note(f"{record.name} failed: {cause}")
            return replace(result, error=cause)
        return replace(result, domains=survey.domains, regions=tuple(survey.regions))


def domains(
    fasta: Path | str,
    options: PredictOptions = DEFAULTS,
    *,
    msa: Path | str | None = None,
    template: TemplateFiles = None,
    library: Path | str | None = None,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> list[DomainResult]:
    """The domains of each record, with its disordered tails, signal peptide and membrane helices.

    With several records, `msa` is a folder with a file for each. Bad input raises InputError before any
    computing. A record that fails later has its `error` set, and the others go on.
    """
    dispatcher = Dispatcher.create(threads, progress)
    return list(DomainBatch.prepare(fasta, options, dispatcher, msa=msa, template=template, library=library))
