"""What a client may ask for, and the checks that it passes before it is queued."""

from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, ClassVar

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from funnelfold.errors import InputError
from funnelfold.formats.fasta import read_sequences
from funnelfold.formats.files import MEGABYTE, UniqueNames, open_text, read_text
from funnelfold.formats.structures import read_structure
from funnelfold.formats.tables import printable
from funnelfold.prediction.options import Effort, LanguageModelSize, PredictOptions
from funnelfold.refinement.focus import parse_focus
from funnelfold.refinement.options import ModelSize, RefineOptions, Strategy
from funnelfold.scores.catalogue import choose_scores
from funnelfold.server.jobs import INPUTS, Kind
from funnelfold.server.settings import Limits

LONGEST_TITLE = 200
HEAD, TAIL = 45, 15  # characters that are kept of a long file name
LARGEST_FASTA = 1  # MB unpacked

Upload = UploadFile | None
Uploads = list[UploadFile]
Word = Annotated[str, Field(max_length=LONGEST_TITLE)]
Seed = Annotated[int, Field(ge=0, lt=2**63, description="The same seed gives the same models")]
Msa = Annotated[Upload, Field(description="An alignment")]
Restraints = Annotated[Upload, Field(description="Your own restraints, as CASP RR or a table")]
Templates = Annotated[Uploads, Field(description="Structures, or results of HHsearch")]
FromLibrary = Annotated[bool, Field(description="Look for templates in the library")]


@dataclass
class Inbox:
    """Writes a job's files under safe names, each argument's in a folder of its own."""

    folder: Path
    limits: Limits
    unpacked: int = 0

    def __post_init__(self) -> None:
        self.files: dict[str, Any] = {}
        self._names: dict[str, UniqueNames] = {}

    def path(self, argument: str) -> Path:
        return self.folder / INPUTS / self.files[argument]

    def put(self, argument: str, name: str, content: bytes, is_one_of_many: bool = False) -> None:
        name = PureWindowsPath(name).name
        name = name if len(name) <= HEAD + TAIL else name[:HEAD] + name[-TAIL:]
        safe = f"{argument}/{self._names.setdefault(argument, UniqueNames()).claim(name, argument)}"
        path = self.folder / INPUTS / safe
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        with open_text(path) as stream:
            while block := stream.read(MEGABYTE):
                self.unpacked += len(block)
                if self.unpacked > self.limits.upload_megabytes * MEGABYTE:
                    raise InputError(
                        f"The files unpack to over the limit of {self.limits.upload_megabytes} MB."
                    )
        self.files[argument] = [*self.files.get(argument, []), safe] if is_one_of_many else safe


class JobForm(BaseModel):
    model_config = ConfigDict(extra="forbid")
    kind: ClassVar[Kind]
    uploads: ClassVar[tuple[str, ...]]

    title: Word = Field("", description="A name for the job")

    def options(self) -> dict[str, Any]:
        others = {"title", "sequence", *self.uploads}
        return {name: None if value == "" else value for name, value in self if name not in others}

    def check(self, inbox: Inbox) -> str:
        """Refuse what is sure to fail, and return a title."""
        raise NotImplementedError

    def accept(self, inbox: Inbox) -> tuple[str, dict[str, Any]]:
        """The job's title and request."""
        for argument in self.uploads:
            given = getattr(self, argument)
            uploads = given if isinstance(given, list) else [given]
            if len(uploads) > inbox.limits.records:
                raise InputError(f"{len(uploads)} files are over the limit of {inbox.limits.records} a job.")
            for upload in uploads:
                if upload and (upload.filename or upload.size):  # browsers also send the empty fields
                    inbox.put(argument, upload.filename or "", upload.file.read(), isinstance(given, list))
        title = self.check(inbox)
        return printable(self.title or title)[:LONGEST_TITLE], {
            "files": inbox.files,
            "options": self.options(),
        }


def _and_others(name: str, count: int) -> str:
    return name if count == 1 else f"{name[: LONGEST_TITLE // 2]} and {count - 1} more"


class PredictForm(JobForm):
    kind = "predict"
    uploads = "fasta", "msa", "restraints", "secondary", "template"

    sequence: str = Field("", description="One bare sequence, or FASTA text")
    fasta: Upload = Field(None, description="A FASTA file, in place of `sequence`")
    effort: Effort = Field(PredictOptions.effort, description="How long to search")
    language_model: LanguageModelSize = Field(PredictOptions.language_model, description="ESM-2 650M or 35M")
    templates: FromLibrary = PredictOptions.templates
    first_residue: int = Field(1, ge=-999, le=9999, description="The first residue's number")
    seed: Seed = PredictOptions.seed
    msa: Msa = None
    restraints: Restraints = None
    secondary: Upload = Field(None, description="Secondary structure from PSIPRED")
    template: Templates = []

    def check(self, inbox: Inbox) -> str:
        if bool(self.sequence.strip()) == ("fasta" in inbox.files):
            raise InputError("Paste a sequence or choose a FASTA file, one of the two.")
        if self.sequence.strip():
            inbox.put("fasta", "sequence", self.sequence.encode(errors="replace"))
        read_text(inbox.path("fasta"), LARGEST_FASTA)
        records = read_sequences(inbox.path("fasta"), inbox.limits.residues)
        if len(records) > inbox.limits.records:
            raise InputError(f"{len(records)} sequences are over the limit of {inbox.limits.records} a job.")
        if len(records) > 1 and {"msa", "restraints", "secondary"} & inbox.files.keys():
            raise InputError("An alignment, restraints or secondary structure need a job with one sequence.")
        return _and_others(records[0].header or records[0].name, len(records))


class RefineForm(JobForm):
    kind = "refine"
    uploads = "model", "msa", "restraints", "template"

    model: UploadFile = Field(description="A PDB, mmCIF or CASP TS file")
    strategy: Strategy = Field(RefineOptions.strategy, description="As in `funnelfold refine`")
    focus: Word = Field("", description="Regions known to be wrong, such as 45-58,75-79")
    chain: Word = Field("", description="The chain to refine; by default the longest")
    symmetry: bool = Field(False, description="Keep clear of the crystal neighbours")
    language_model: ModelSize = Field(RefineOptions.language_model, description="ESM-2 650M or 35M")
    templates: FromLibrary = RefineOptions.templates
    seed: Seed = RefineOptions.seed
    msa: Msa = None
    restraints: Restraints = None
    template: Templates = []

    def check(self, inbox: Inbox) -> str:
        if "model" not in inbox.files:
            raise InputError("Choose a model to refine.")
        chain = read_structure(inbox.path("model"), self.chain or None)
        if len(chain) > inbox.limits.residues:
            raise InputError(
                f"A chain of {len(chain)} residues is over the limit of {inbox.limits.residues}."
            )
        parse_focus(self.focus, chain.labels)
        return self.model.filename or "model"


class ScoreForm(JobForm):
    kind = "score"
    uploads = "models", "reference", "start"

    models: Uploads = Field(description="PDB, mmCIF or CASP TS files")
    reference: Upload = Field(None, description="The true structure; without it, MolProbity only")
    start: Upload = Field(None, description="Also give each score as an improvement on this model")
    scores: Word = Field("", description="Only these, such as gdt_ts,lddt")
    chain: Word = Field("", description="The models' chain; by default the one that matches")
    reference_chain: Word = Field("", description="The reference's chain")
    details: bool = Field(False, description="Also write per_residue.tsv and outliers.tsv")

    def check(self, inbox: Inbox) -> str:
        if "models" not in inbox.files:
            raise InputError("Choose at least one model to score.")
        choose_scores(self.scores or None, "reference" in inbox.files)
        return _and_others(self.models[0].filename or "model", len(inbox.files["models"]))
