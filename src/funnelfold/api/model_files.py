"""Many models from files and folders, of which some may be unreadable."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from funnelfold.errors import InputError
from funnelfold.formats.structures import Model, find_structure_files, split_models
from funnelfold.progress import Progress

Paths = Path | str | Iterable[Path | str]
LISTED_ERRORS = 5


class Unreadable(NamedTuple):
    path: Path
    number: int | None  # None if the file as a whole failed
    error: str


def listed(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, Path | str) else list(map(Path, paths))


def model_files(paths: Paths, progress: Progress) -> list[Path]:
    if not (files := find_structure_files(listed(paths), progress)):
        raise InputError("Give at least one model.")
    return files


def models_of(path: Path) -> Iterator[Model | Unreadable]:
    try:
        for number, read in enumerate(split_models(path), 1):
            try:
                yield read()
            except InputError as error:
                yield Unreadable(path, number, str(error))
    except InputError as error:
        yield Unreadable(path, None, str(error))


def refuse_if_all_failed(errors: Sequence[str | None], things: str = "models") -> None:
    if all(errors):
        distinct = list(dict.fromkeys(map(str, errors)))
        heading = [] if len(distinct) == 1 else [f"None of the {len(errors)} {things} can be used."]
        raise InputError("\n  ".join(heading + distinct[:LISTED_ERRORS]))
