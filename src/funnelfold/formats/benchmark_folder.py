"""A benchmark: `targets.fasta`, a folder `natives`, and `domains.tsv` where targets have several domains."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

from funnelfold.errors import InputError
from funnelfold.formats.fasta import read_sequences
from funnelfold.formats.files import read_text
from funnelfold.formats.restraint_sheet import DELIMITERS, LONGEST_TITLE, Sheet, split_cells
from funnelfold.formats.round_files import visible_files
from funnelfold.protein.msa import LONGEST_QUERY
from funnelfold.protein.structure import SequenceRecord

TARGETS, DOMAINS, NATIVES = "targets.fasta", "domains.tsv", "natives"
LARGEST_TABLE = 8  # MB


@dataclass(frozen=True)
class BenchmarkTarget:
    record: SequenceRecord
    natives: dict[str, Path]  # by domain
    clusters: list[int]  # of the library, which must not reach its prediction


def _domain_rows(path: Path) -> list[tuple[str, dict[str, str]]]:
    """Each row's place, and its cells by column."""
    lines = [line + "\n" for line in read_text(path, LARGEST_TABLE).split("\n")]
    for (start, line), delimiter in product(enumerate(lines[:LONGEST_TITLE]), DELIMITERS):
        header = split_cells(line, delimiter)
        titles = [title.strip().lower() for title in header]
        if "domain" in titles and "target" in titles:
            rows = Sheet(path, start + 1, header, delimiter, lines[start + 1 :]).rows()
            return [(f"{path}, line {k}", dict(zip(titles, row, strict=False))) for k, row in rows]
    raise InputError(f"{path}: its header should name the columns 'domain' and 'target'.")


def _native_files(folder: Path) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for file in visible_files(folder):
        files.setdefault(Path(file.name.removesuffix(".gz")).stem, []).append(file)
    return files


def read_benchmark(folder: Path) -> list[BenchmarkTarget]:
    """The targets that have a domain, in the order of their sequences."""
    if not (folder / TARGETS).exists() or not (folder / NATIVES).is_dir():
        raise InputError(f"{folder}: a benchmark is a folder with {TARGETS} and a folder {NATIVES}.")
    targets = {x.name: BenchmarkTarget(x, {}, []) for x in read_sequences(folder / TARGETS, LONGEST_QUERY)}
    wholes = [(str(folder), {"domain": name, "target": name}) for name in targets]
    files = _native_files(folder / NATIVES)
    for where, row in _domain_rows(folder / DOMAINS) if (folder / DOMAINS).exists() else wholes:
        domain, cluster = row["domain"], row.get("cluster", "").removesuffix(".0")  # as pandas writes it
        if not (target := targets.get(row["target"])):
            raise InputError(f"{where}: {TARGETS} has no sequence named {row['target']!r}.")
        if len(found := files.get(domain, [])) != 1:
            raise InputError(f"{where}: {NATIVES} needs one file named {domain}.*, and has {len(found)}.")
        if cluster and not cluster.isdecimal():
            raise InputError(f"{where}: cluster is {cluster[:20]!r}; give a number, or leave the cell empty.")
        target.natives[domain] = found[0]
        target.clusters.extend([int(cluster)] if cluster else [])
    if not (judged := [target for target in targets.values() if target.natives]):
        raise InputError(f"{folder / DOMAINS}: lists no domain below its header.")
    return judged
