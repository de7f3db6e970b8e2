"""Each kind of job as a call of the API. The rows that it returns are the job's results."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from funnelfold.api.predict import predict
from funnelfold.api.refine import refine
from funnelfold.api.run_report import REPORT
from funnelfold.api.score import ScoreOptions, Scorer
from funnelfold.api.score_files import ScoreFiles, score_columns, score_row
from funnelfold.formats.files import write_atomic
from funnelfold.formats.tables import tsv_text
from funnelfold.kernels import announcing_compilation
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.options import PredictOptions
from funnelfold.progress import Progress
from funnelfold.refinement.options import RefineOptions

Values = dict[str, Any]


def _row(result: Any, output: Path) -> Values:
    models = [path.relative_to(output).as_posix() for path in result.models]
    return vars(result) | {"models": models, "report": f"{result.name}/{REPORT}" if models else None}


def _predict(
    files: Values, options: Values, output: Path, threads: int | None, progress: Progress
) -> list[Values]:
    results = predict(
        output=output, options=PredictOptions(**options), threads=threads, progress=progress, **files
    )
    return [_row(result, output) for result in results]


def _refine(
    files: Values, options: Values, output: Path, threads: int | None, progress: Progress
) -> list[Values]:
    result = refine(
        output=output, options=RefineOptions(**options), threads=threads, progress=progress, **files
    )
    return [_row(result, output)]


def _score(
    files: Values, options: Values, output: Path, threads: int | None, progress: Progress
) -> list[Values]:
    wanted, in_detail = options.pop("scores"), options.pop("details")
    chosen = ScoreOptions(**options, per_residue=in_detail, outliers=in_detail)
    details = ScoreFiles(output / "per_residue.tsv", output / "outliers.tsv") if in_detail else ScoreFiles()
    with announcing_compilation(progress.note):
        scorer = Scorer.prepare(files.get("reference"), files.get("start"), wanted, chosen, progress)
        results = scorer.stream(files["models"], Dispatcher.create(threads, progress))
        named = (replace(result, model=Path(result.model.name)) for result in results)
        columns = score_columns(scorer)
        rows = [score_row(result, columns) for result in details.written(named)]
    write_atomic(output / "scores.tsv", tsv_text(list(columns), rows))
    return rows


TASKS = {"predict": _predict, "refine": _refine, "score": _score}
