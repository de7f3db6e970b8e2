"""When an output folder may be resumed or replaced."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from funnelfold.errors import InputError
from funnelfold.formats.files import remove_partial, write_atomic, writing

FORMAT_VERSION = 1
RUN, LOCK = "run.json", ".funnelfold.lock"


def json_text(content: dict[str, Any]) -> str:
    return json.dumps({"format": FORMAT_VERSION, **content}, indent=2) + "\n"


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomic(path, json_text(content))


def read_json(path: Path) -> dict[str, Any] | None:
    """None unless this is a file of ours, in the format that this version writes."""
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    return content if isinstance(content, dict) and content.get("format") == FORMAT_VERSION else None


def _check_folder(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, and the results need a folder there. Choose another -o.")


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep other runs out, and clear away what a killed one was writing. The lock ends with its process."""
    from filelock import FileLock, Timeout

    _check_folder(folder)
    lock = FileLock(folder / LOCK, blocking=False)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another run is writing to {folder}. Let it end, or choose another -o."
            ) from None
    try:
        remove_partial(folder)
        yield
    finally:
        lock.release()


def claim(
    folder: Path,
    run: dict[str, Any],
    files: Sequence[Path],
    overwrite: bool,
    inputs: Iterable[Path] = (),
    earlier: dict[str, Any] | None = None,
) -> None:
    """Start or resume the run that `run` describes. Only its `files` can stand in its way, or be removed.

    `earlier` stands in for the description that the folder holds.
    """
    earlier, ours = earlier or read_json(folder / RUN), [folder / RUN, *files]
    differences = [key for key in run if earlier and earlier.get(key) != run[key]]
    if earlier and not differences and not overwrite:
        return
    for parent in sorted({file.parent for file in ours}):
        _check_folder(parent)
    present = [file for file in ours if file.exists()]
    if used := {file.resolve() for file in present} & {file.resolve() for file in inputs}:
        raise InputError(f"{min(used)} is an input, and the run would replace it. Choose another -o.")
    if present and not overwrite:
        cause = (
            f"holds a run that differs in {', '.join(differences)}"
            if earlier
            else f"already holds {present[0]}"
        )
        raise InputError(f"{folder} {cause}. Choose another folder, or replace it with --overwrite.")
    for file in present:
        file.unlink()
    write_json(folder / RUN, run)
