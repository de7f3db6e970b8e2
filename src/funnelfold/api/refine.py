"""Refining a model from any source."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from funnelfold.api.inputs import NO_INPUTS, Inputs, TemplateFiles, file_digest
from funnelfold.api.loading import load_predictor
from funnelfold.api.refine_folder import RefineFolder, RefineResult
from funnelfold.api.starts import Spelling, Start
from funnelfold.errors import InputError
from funnelfold.formats.pdb import check_pdb_labels
from funnelfold.kernels import announcing_compilation
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.pipeline import Stopwatch
from funnelfold.prediction.query import Query
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.bounds import Bounds
from funnelfold.protein.structure import SequenceRecord
from funnelfold.refinement.declared import no_surer_than
from funnelfold.refinement.focus import in_focus, parse_focus
from funnelfold.refinement.foresight import foresee
from funnelfold.refinement.options import RefineOptions, evidence_options
from funnelfold.refinement.pipeline import Refinement, Refiner, Target, present
from funnelfold.refinement.reference import reference_models
from funnelfold.refinement.surroundings import find_surroundings
from funnelfold.selection.quality_models import mended, missing_after
from funnelfold.selection.quality_signals import Placed

DEFAULTS = RefineOptions()


def _target(start: Start, spelling: Spelling, options: RefineOptions, progress: Progress) -> Target:
    structure = start.structure
    focus = in_focus(parse_focus(options.focus, structure.labels), len(structure))
    surroundings = find_surroundings(start.entry, structure, options.symmetry)
    gaps = missing_after(structure) > 0
    for marked, what in (
        (gaps, "Gaps are kept"),
        (~structure.bonded_to_next[:-1] & ~gaps, "Breaks are closed"),
    ):
        if marked.any():
            progress.note(f"{what} after {', '.join(structure.labels[i] for i in np.flatnonzero(marked))}.")
    if surroundings and surroundings.bound.any():
        names = ", ".join(structure.labels[i] for i in np.flatnonzero(surroundings.bound))
        progress.note(f"Bonded to a metal, a ligand or another chain, and so held in place: {names}.")
    vouched = 0.0 if options.strategy == "reference" else start.vouched(progress) * ~focus
    return Target(Placed(mended(structure), spelling.positions), focus, surroundings, vouched)


def _query(spelling: Spelling, bounds: Bounds | None, templates: Inputs, record: SequenceRecord) -> Query:
    if bounds:
        bounds = replace(bounds, residues=spelling.positions[bounds.residues].astype(np.int32))
    return replace(templates.query(record, Dispatcher()), msa=spelling.msa, bounds=bounds)


def _run(
    target: Target,
    query: Query,
    library: Library,
    options: RefineOptions,
    dispatcher: Dispatcher,
    timed: Stopwatch,
) -> Refinement:
    if options.strategy == "reference":
        with timed("relax"):
            models = reference_models(target.start.structure, target.surroundings, options.seed, dispatcher)
        return Refinement([present(model, "reference") for model in models])
    with timed("evidence"):
        chosen = evidence_options(options.language_model, options.templates, options.seed)
        foresight = foresee(load_predictor(chosen, library, dispatcher), query)
    return Refiner(target, foresight, options, dispatcher).refine(timed)


def _verdict(result: RefineResult) -> str:
    moved = f"{result.name}: the first model's CA atoms moved {result.moved:.1f} Å (the median)."
    if result.gdt_ha is None:
        return moved
    return f"{moved} Its estimated GDT-HA is {result.gdt_ha:.0f}, and the start's {result.start_gdt_ha:.0f}."


def refine(
    model: Path | str,
    output: Path | str,
    options: RefineOptions = DEFAULTS,
    *,
    msa: Path | str | None = None,
    restraints: Path | str | None = None,
    template: TemplateFiles = None,
    library: Path | str | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> RefineResult:
    """Write five ranked refinements of a chain of `model` under `output`, with all else that it holds.

    Bad input raises InputError before any computing. Called again with the same input and options, it
    returns the finished result.
    """
    dispatcher = Dispatcher.create(threads, progress)
    files = {"msa": msa, "restraints": restraints, "library": library}
    if options.strategy == "reference" and (options.focus or template or any(files.values())):
        raise InputError("The reference protocol takes no focus, alignment, restraints, template or library.")
    with announcing_compilation(progress.note):
        start = Start.read(Path(model), options.chain, progress)
        if options.keep_decoys:
            check_pdb_labels(start.structure.labels)
        spelling = Spelling.of(start.structure, start.entry.full_sequence, msa, progress)
        bounds = None if restraints is None else start.bounds(restraints, progress)
        fragments = Library.packaged() if library is None else Library.load(library)
        record = SequenceRecord(start.name, spelling.sequence)
        templates = NO_INPUTS.with_templates([record], template, fragments)
        target = _target(start, spelling, options, progress)
        paths = {name: Path(path) for name, path in ({"model": model} | files).items() if path is not None}
        digests = {name: file_digest(paths[name]) if name in paths else None for name in ("model", *files)}
        folder = RefineFolder(Path(output), start, options)
        folder.claim(
            digests | {"template": templates.digests()["template"]},
            [*paths.values(), *templates.paths()],
            overwrite,
        )
        if result := folder.finished():
            progress.note(f"{start.name} was already done in {output}.")
            return result
        if not start.entry.fits_pdb:
            progress.note(
                "A PDB file cannot hold these chain ids, names or numbers, so the models are mmCIF only."
            )
        timed, query = Stopwatch(), _query(spelling, bounds, templates, record)
        refinement = _run(target, query, fragments, options, dispatcher, timed)
        if start.plddt is not None:
            refinement = no_surer_than(start.plddt, start.structure, refinement)
        folder.write(refinement, bounds, timed.seconds)
    result = folder.finished()
    assert result is not None
    if bounds:
        met = bounds.measure(refinement.models[0].structure)[1]
        progress.note(f"{start.name}: the first model satisfies {met.sum()} of your {len(met)} restraints.")
    progress.note(_verdict(result))
    return result
