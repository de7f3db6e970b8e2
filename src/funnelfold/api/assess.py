"""Assess the groups of a round, from their models or from ready scores."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from funnelfold import __version__
from funnelfold.api.assess_folder import AssessFolder, write_tables
from funnelfold.api.assess_inputs import RoundInputs, digest
from funnelfold.api.model_files import Paths, listed
from funnelfold.assessment.options import AssessOptions
from funnelfold.assessment.prediction import assess_prediction
from funnelfold.assessment.refinement import assess_refinement
from funnelfold.assessment.result import Assessment
from funnelfold.assessment.rounds import compare_rounds
from funnelfold.assessment.sieve import check_names
from funnelfold.errors import InputError
from funnelfold.formats.submissions import NULL, Listed, Role, ScoreRow
from funnelfold.formats.tables import printable
from funnelfold.kernels import announcing_compilation
from funnelfold.parallel import Dispatcher
from funnelfold.progress import SILENT, Progress

ANALYSES = {"refinement": assess_refinement, "prediction": assess_prediction}
DEFAULTS = AssessOptions()
MOST_NOTES = 20  # that are shown as they come; the result has them all


class _Notebook(Progress):
    """Keeps the notes for the report, and passes each on once."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self.notes = progress, dict[str, None]()

    def note(self, message: str) -> None:
        if message not in self.notes and len(self.notes) < MOST_NOTES:
            self.progress.note(printable(message))
        self.notes[message] = None


@dataclass(frozen=True, eq=False)
class _Round:
    kind: str
    inputs: RoundInputs
    options: AssessOptions

    def jobs(self) -> Iterator[tuple[str, str, list[Listed]]]:
        """Each target that has files, with a key of all that decides its scores."""
        for name, files in self.inputs.targets(self.options).items():
            references = {
                self.inputs.digests[x.path]: x.path for x in files if x.identity.role == Role.REFERENCE
            }
            if len(references) > 1:
                both = " and ".join(map(str, references.values()))
                raise InputError(f"Target {name} has different references, {both}; keep one.")
            settings = __version__, self.kind, self.options.experiments, self.options.seed
            yield name, digest(settings, self.inputs.fingerprint(files), [str(x.path) for x in files]), files

    def _score(self, name: str, files: list[Listed], threads: int) -> dict[str, Any]:
        from funnelfold.api.assess_scoring import TargetScorer

        scorer = TargetScorer(name, files, Dispatcher(threads))
        return {"rows": scorer.rows(self.kind == "refinement", self.options), "notes": scorer.notes.said}

    def assess(self, folder: AssessFolder | None, dispatcher: Dispatcher) -> Assessment:
        rows, jobs, progress = list[ScoreRow](self.inputs.rows), list(self.jobs()), dispatcher.progress
        for done, (name, key, files) in enumerate(jobs):
            progress.update("Scoring targets", done, len(jobs))
            if not (scored := folder and folder.recall(key)):
                with announcing_compilation(progress.note):
                    scored = self._score(name, files, dispatcher.threads)
                if folder:
                    folder.keep(key, scored)
            rows += scored["rows"]
            for note in scored["notes"]:
                self.inputs.progress.note(f"{name}: {note}")
        if jobs:
            progress.update("Scoring targets", len(jobs), len(jobs))
        return ANALYSES[self.kind](rows, self.options)


def _rounds(
    kind: str, inputs: Paths, earlier: Paths, options: AssessOptions, notes: Progress
) -> list[_Round]:
    """This round, and the earlier one if there is one, with the options' names checked."""
    if kind not in ANALYSES:
        raise InputError(f"What can be assessed is {' or '.join(ANALYSES)}, not {kind!r}.")
    if not listed(inputs):
        raise InputError("Give at least one folder of targets, manifest or table of scores.")
    reference = options.earlier_reference_group or options.reference_group
    if bool(listed(earlier)) != (options.reference_group is not None) or (reference and not listed(earlier)):
        raise InputError("Comparing two rounds needs both --earlier and --reference-group.")
    if reference and kind != "refinement":
        raise InputError("Only rounds of refinement can be compared.")
    this = _Round(kind, RoundInputs.read(listed(inputs), notes), options)
    groups = this.inputs.names("group") | {NULL}
    check_names("group", [*options.only_groups, options.group, options.reference_group], groups)
    if not reference:
        check_names("target", options.skip_targets, this.inputs.names("target"))
        return [this]
    before = _Round(kind, RoundInputs.read(listed(earlier), notes), replace(options, only_groups=()))
    check_names("target", options.skip_targets, this.inputs.names("target") | before.inputs.names("target"))
    check_names("earlier group", [reference], before.inputs.names("group") | {NULL})
    return [this, before]


def _claim(folder: AssessFolder, rounds: list[_Round], report: bool, overwrite: bool) -> None:
    options = rounds[0].options
    settings = {name: list(x) if isinstance(x, tuple) else x for name, x in asdict(options).items()}
    run = {"assess": rounds[0].kind, "inputs": [each.inputs.whole_fingerprint for each in rounds]}
    keys = [key for each in rounds for _, key, _ in each.jobs()]
    paths = [path for each in rounds for path in each.inputs.digests]
    folder.claim(run | settings | {"weights": options.all_weights, "report": report}, keys, paths, overwrite)


def _page(kind: str, result: Assessment) -> str:
    from funnelfold.report.assess_prediction import prediction_assessment_page
    from funnelfold.report.assess_refinement import refinement_assessment_page

    return (refinement_assessment_page if kind == "refinement" else prediction_assessment_page)(result)


def assess(
    kind: Literal["refinement", "prediction"],
    inputs: Paths,
    output: Path | str | None = None,
    options: AssessOptions = DEFAULTS,
    *,
    earlier: Paths = (),
    report: bool = True,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> Assessment:
    """Assess one round, given as folders of targets, manifests or tables of scores in any mixture.

    `output` is a folder for the tables and, with `report`, the HTML page; called again, it scores only the
    targets that are left. `earlier` is another round of refinement to compare with. A model that cannot be
    scored is listed among the exclusions; if nothing can be assessed, InputError is raised.
    """
    dispatcher, notebook = Dispatcher.create(threads, progress), _Notebook(progress)
    rounds = _rounds(kind, inputs, earlier, options, notebook)
    folder = None if output is None else AssessFolder(Path(output))
    must_score = any(each.inputs.files for each in rounds)
    if folder and must_score:
        _claim(folder, rounds, report, overwrite)
    result, *before = [each.assess(folder, dispatcher) for each in rounds]
    if before and (reference := options.reference_group):
        compared = compare_rounds(result, before[0], reference, options.earlier_reference_group or reference)
        notes = tuple(f"In the earlier round: {note}" for note in before[0].notes if ".tsv" not in note)
        result = replace(result, tables={**result.tables, "rounds": compared}, notes=result.notes + notes)
    for note in result.notes:
        progress.note(printable(note))
    result = replace(result, notes=(*result.notes, *notebook.notes))
    if folder:
        page = _page(kind, result) if report else None
        if not must_score:  # only now, so that refused tables cost no earlier result
            _claim(folder, rounds, report, overwrite)
        write_tables(folder.path, result.tables, page)
    return result
