"""Ranking models of one sequence with no reference."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from funnelfold.api.loading import load_predictor
from funnelfold.api.model_files import Paths, Unreadable, model_files, models_of, refuse_if_all_failed
from funnelfold.api.starts import Spelling, model_name
from funnelfold.errors import InputError
from funnelfold.formats.casp import casp_qa_text
from funnelfold.formats.confidence import has_our_plddt
from funnelfold.formats.fasta import read_sequences
from funnelfold.formats.files import UniqueNames, write_atomic
from funnelfold.formats.structures import Model
from funnelfold.formats.tables import tsv_text
from funnelfold.kernels import announcing_compilation
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.query import Query
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.alignment import align
from funnelfold.protein.msa import LONGEST_QUERY
from funnelfold.protein.residues import CA
from funnelfold.protein.structure import Structure
from funnelfold.protein.vectors import Array
from funnelfold.refinement.foresight import foresee
from funnelfold.refinement.options import ModelSize, evidence_options
from funnelfold.scores.pairing import pair
from funnelfold.selection.quality_models import mended, take, traced, unplaced
from funnelfold.selection.quality_ranking import Judgement, judge_models
from funnelfold.selection.quality_signals import Placed

MOST_MODELS = 5000


@dataclass(frozen=True, kw_only=True)
class RankOptions:
    chain: str | None = None  # by default the one that matches the sequence
    language_model: ModelSize = "large"
    templates: bool = True  # from the library
    seed: int = 0


DEFAULTS = RankOptions()


@dataclass(frozen=True)
class ResidueQuality:
    residue: str  # the author's label
    amino_acid: str
    plddt: float
    error: float  # Å


@dataclass(frozen=True)
class ModelQuality:
    """If the model could not be judged, `error` says why and the fields after it are empty."""

    model: Path
    number: int | None  # its place in the file, from 1; None if the file itself failed
    error: str | None = None
    rank: int | None = None
    quality: float | None = None  # estimated GDT_TS over the whole sequence
    single: float | None = None  # the same, from this model alone
    consensus: float | None = None  # its mean GDT_TS to the others
    plddt: float | None = None
    energy: float | None = None  # this and the next two are the selectors', for each residue; lower is better
    prosa: float | None = None
    dope: float | None = None
    cluster: int | None = None  # 1 is the largest
    coverage: float | None = None
    notes: tuple[str, ...] = ()
    residues: tuple[ResidueQuality, ...] = ()


def _read(models: Paths, progress: Progress) -> list[Model | Unreadable]:
    found = []
    for path in model_files(models, progress):
        for model in models_of(path):
            found.append(model)
            if len(found) > MOST_MODELS:
                raise InputError(f"At most {MOST_MODELS} models can be ranked at once; split them.")
    return found


def _chains(model: Model, chain: str | None) -> tuple[Structure, ...]:
    """The longest first."""
    return tuple(sorted(model.named(chain), key=len, reverse=True))


def _fullest(models: Sequence[Model | Unreadable], chain: str | None) -> Structure | None:
    """The longest chain of the protein that most models are of."""
    chains = []
    for model in models:
        try:
            chains += [traced(_chains(model, chain)[0])] if isinstance(model, Model) else []
        except InputError:
            continue
    counts = Counter(each.sequence for each in chains)
    distinct = sorted({each.sequence: each for each in reversed(chains)}.values(), key=len, reverse=True)
    for each in distinct:
        try:
            return pair([each], [max(distinct, key=lambda x: counts[x.sequence])]).model
        except InputError:
            continue
    return None


def _target(
    models: Sequence[Model | Unreadable], chain: str | None, sequence: Path | str | None
) -> tuple[str, Structure | None]:
    """The name and the residues of the protein that is judged; None if no model can be read."""
    if sequence is not None:
        records = read_sequences(sequence, LONGEST_QUERY)
        if len(records) > 1:
            raise InputError(f"{sequence}: holds {len(records)} sequences; give only that of the models.")
        return records[0].name, unplaced(records[0].sequence)
    fullest, name = _fullest(models, chain), models[0].path.resolve().parent.name
    if fullest is None:
        return name, None
    return name, unplaced(Spelling.of(fullest, "", None, SILENT).sequence, int(fullest.labels.numbers[0]))


def _place(chains: tuple[Structure, ...], target: Structure | None) -> Placed:
    if target is None:
        traced(chains[0])  # which says what is wrong with it
        raise InputError("its sequence is too uncertain to match with any other.")
    structure = mended(traced(pair(chains, [target], "target").model))
    matched = align(structure, target)
    return Placed(traced(take(structure, matched.first)), matched.second)


def _placed(model: Model | Unreadable, chain: str | None, target: Structure | None) -> Placed | ModelQuality:
    if isinstance(model, Unreadable):
        return ModelQuality(*model)
    try:
        return _place(_chains(model, chain), target)
    except InputError as error:
        cause = str(error).removeprefix(f"{model.path}: ").replace("give a target", "give only models")
        return ModelQuality(model.path, model.number, f"{model.path}: {cause}")


def _declared(model: Model, placed: Placed) -> Array | None:
    labels = placed.structure.labels
    chain = next(each for each in model.chains if each.labels.chain == labels.chain)
    if chain.b_factors is None:
        return None
    plddt = {chain.labels[i]: value for i, value in enumerate(chain.b_factors[:, CA])}
    return np.array([plddt.get(labels[i], 100) for i in range(len(placed.structure))], float)


def _result(model: Model, placed: Placed, judged: Judgement) -> ModelQuality:
    structure, notes = placed.structure, list(model.notes)
    if len(model.chains) > 1:
        notes.append(
            f"Of {len(model.chains)} chains only {structure.labels.chain!r} is judged; --chain picks another."
        )
    values = judged.plddt.tolist(), judged.errors[placed.positions].tolist()
    residues = map(
        ResidueQuality, map(structure.labels.__getitem__, range(len(structure))), structure.sequence, *values
    )
    plddt = float(judged.plddt.mean())
    return ModelQuality(
        model.path, model.number, plddt=plddt, notes=tuple(notes), residues=tuple(residues), **judged.scores
    )


def _residue_rows(results: list[ModelQuality]) -> Iterator[dict[str, str | int | float | None]]:
    for result in results:
        for each in result.residues:
            own = {"plddt": round(each.plddt, 1), "error": round(each.error, 2)}
            yield {"model": str(result.model), "number": result.number, **vars(each), **own}


def _qa_text(name: str, judged: list[tuple[ModelQuality, Judgement]]) -> str:
    names, counts = UniqueNames(), Counter(result.model for result, _ in judged)
    titles = (model_name(x.model) + (f"_{x.number}" if counts[x.model] > 1 else "") for x, _ in judged)
    rows = zip(titles, judged, strict=True)
    return casp_qa_text(
        name, [(names.claim(title, "model"), x.scores["quality"] / 100, x.errors) for title, (_, x) in rows]
    )


def _check_outputs(paths: list[Path], models: Sequence[Model | Unreadable], overwrite: bool) -> None:
    taken = {model.path.resolve() for model in models}
    for path in paths:
        if path.resolve() in taken or path.is_dir():
            raise InputError(f"{path} is a folder, a model or the other output; choose another name.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another name, or replace it with --overwrite.")
        taken.add(path.resolve())


def rank(
    models: Paths,
    options: RankOptions = DEFAULTS,
    *,
    sequence: Path | str | None = None,
    per_residue: Path | str | None = None,
    qa: Path | str | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> list[ModelQuality]:
    """Estimate the quality of every model in some files and folders; the best comes first, and failures last.

    `sequence` is a FASTA file of the whole target, by default that of the fullest model. `per_residue` and
    `qa` are a TSV and a CASP QA file to write. If every model fails, InputError is raised.
    """
    dispatcher, chain = Dispatcher.create(threads, progress), options.chain
    evidence = evidence_options(options.language_model, options.templates, options.seed)
    found = _read(models, progress)
    _check_outputs([Path(path) for path in (per_residue, qa) if path], found, overwrite)
    with announcing_compilation(progress.note):
        name, target = _target(found, chain, sequence)
        outcomes = [_placed(model, chain, target) for model in found]
        failed = [each for each in outcomes if isinstance(each, ModelQuality)]
        refuse_if_all_failed([getattr(each, "error", None) for each in outcomes])
        assert target is not None
        usable = [
            (x, y)
            for x, y in zip(found, outcomes, strict=True)
            if isinstance(x, Model) and isinstance(y, Placed)
        ]
        foresight = foresee(load_predictor(evidence, Library.packaged(), dispatcher), Query(target.sequence))
        ours = set(filter(has_our_plddt, {model.path for model, _ in usable}))
        declared = [_declared(model, placed) if model.path in ours else None for model, placed in usable]
        judgements = judge_models([x for _, x in usable], foresight.expectation, dispatcher, declared)
    judged = [(_result(*model, each), each) for model, each in zip(usable, judgements, strict=True)]
    judged.sort(key=lambda both: both[1].scores["rank"])
    results = [result for result, _ in judged]
    if per_residue:
        rows = list(_residue_rows(results))
        write_atomic(Path(per_residue), tsv_text(list(rows[0]), rows))
    if qa:
        write_atomic(Path(qa), _qa_text(name, judged))
    return results + failed
