"""Run the RBO Aleph paper's grid of pipeline variants on a benchmark, and compare them."""

from pathlib import Path

from pandas import DataFrame

from funnelfold import __version__
from funnelfold.api.ablate_runs import RUNS, Runner, read_domains
from funnelfold.api.assess import assess
from funnelfold.api.assess_folder import REPORT, write_tables
from funnelfold.api.assess_inputs import digest
from funnelfold.api.inputs import Inputs, file_digest
from funnelfold.api.model_files import Paths, listed
from funnelfold.api.resumable import claim
from funnelfold.assessment.ablation.analysis import TABLES, Ablation, analyse
from funnelfold.assessment.ablation.options import CHOICES, AblateOptions
from funnelfold.errors import InputError
from funnelfold.formats.benchmark_folder import BenchmarkTarget, read_benchmark
from funnelfold.formats.tables import printable
from funnelfold.kernels import announcing_compilation
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.progress import SILENT, Progress

DEFAULTS = AblateOptions()


def _field(round_: list[Path], domains: set[str], threads: int | None, progress: Progress) -> DataFrame:
    """The ranked models of a round's groups."""
    models = assess("prediction", round_, threads=threads, progress=progress).tables.get("models")
    if models is None or not models.target.isin(domains).any():
        raise InputError(f"--round has no model of any domain of the benchmark, such as {min(domains)}.")
    return models.rename(columns={"target": "domain"})[["domain", "group", "model", "gdt_ts"]]


def _fingerprint(targets: list[BenchmarkTarget]) -> str:
    return digest(
        sorted(
            (x.record.name, x.record.sequence, x.clusters, name, file_digest(path))
            for x in targets
            for name, path in x.natives.items()
        )
    )


def _reports(folder: Path) -> list[Path]:
    return [folder / REPORT, *(folder / f"{name}.tsv" for name in TABLES)]


def _kept_runs(folder: Path) -> list[Path]:
    names = [f"{evidence}_{search}.json" for evidence in CHOICES["evidence"] for search in CHOICES["search"]]
    return sorted(path for name in names for path in (folder / RUNS).glob(f"*/{name}"))


def ablate(
    benchmark: Paths,
    output: Path | str,
    options: AblateOptions = DEFAULTS,
    *,
    round: Paths = (),
    msa: Path | str | None = None,
    library: Path | str | None = None,
    report: bool = True,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> Ablation:
    """Predict each target of one or more benchmark folders with every variant, and write the comparison.

    `round` is any input of `assess prediction`: each variant is then ranked among its groups. `msa` is a
    folder with an alignment for each target. Called again, it runs only the searches that `output` lacks,
    so the grid can be widened. A target on which a search fails is left out, and listed.
    """
    dispatcher, folder = Dispatcher.create(threads, progress), Path(output)
    benchmarks = [read_benchmark(path) for path in listed(benchmark)]
    if not benchmarks:
        raise InputError("Give at least one benchmark folder.")
    every = [target for each in benchmarks for target in each]
    targets = [target for each in benchmarks for target in each[:: options.every]]
    domains, names = read_domains(every), {name for target in targets for name in target.natives}
    field = _field(listed(round), names, threads, progress) if listed(round) else None
    inputs = Inputs.check([target.record for target in every], {"msa": msa}, None, 1)
    structures = Library.packaged() if library is None else Library.load(library)
    run = {"ablate": _fingerprint(every), "version": __version__, "msa": inputs.digests()["msa"]}
    run |= {"library": "packaged" if library is None else file_digest(library)}
    run |= {name: getattr(options, name) for name in ("effort", "language_model", "seed")}
    claim(folder, run, _reports(folder) + _kept_runs(folder), overwrite, [*listed(round), *inputs.paths()])
    runner, trials = Runner(folder, options, structures, inputs, dispatcher), []
    task, total = "Running the searches", len(targets) * len(options.evidence) * len(options.search)
    progress.update(task, 0, total)
    with announcing_compilation(progress.note):
        for target in targets:
            for trial in runner.trials(target, domains[target.record.name]):
                trials.append(trial)
                progress.update(task, len(trials), total)
                if "error" in trial:
                    progress.note(f"{target.record.name} failed: {trial['error']}")
    result = analyse(trials, field, options)
    for note in result.notes:
        progress.note(printable(note))
    page = _page(result) if report else None
    for stale in _reports(folder):  # of a wider grid
        stale.unlink(missing_ok=True)
    write_tables(folder, result.tables, page)
    return result


def _page(result: Ablation) -> str:
    from funnelfold.report.ablation import ablation_page

    return ablation_page(result)
