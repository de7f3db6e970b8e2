"""The output folder of `assess`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pandas import DataFrame

from funnelfold.api.resumable import claim, read_json, write_json
from funnelfold.assessment import prediction, refinement
from funnelfold.assessment.result import plain_rows
from funnelfold.formats.files import write_atomic
from funnelfold.formats.tables import tsv_text

REPORT = "report.html"
SCORED = "scored"  # a file for each target that was scored from coordinates, named for what went into it
TABLES = sorted({*refinement.TABLES, *prediction.TABLES})


@dataclass(frozen=True)
class AssessFolder:
    path: Path

    def claim(
        self, run: dict[str, Any], keys: Iterable[str], inputs: Iterable[Path], overwrite: bool
    ) -> None:
        """Scores that are still true outlast --overwrite, so that other weights cost no scoring."""
        stale = set((self.path / SCORED).glob("[0-9a-f]" * 64 + ".json")) - set(map(self._scored, keys))
        files = [self.path / REPORT, *(self.path / f"{name}.tsv" for name in TABLES), *sorted(stale)]
        claim(self.path, run, files, overwrite, inputs)

    def _scored(self, key: str) -> Path:
        return self.path / SCORED / f"{key}.json"

    def recall(self, key: str) -> dict[str, Any] | None:
        return read_json(self._scored(key))

    def keep(self, key: str, scored: dict[str, Any]) -> None:
        write_json(self._scored(key), scored)


def write_tables(folder: Path, tables: Mapping[str, DataFrame], page: str | None) -> None:
    for name, table in tables.items():
        write_atomic(folder / f"{name}.tsv", tsv_text(list(table), plain_rows(table)))
    if page is not None:
        write_atomic(folder / REPORT, page)
