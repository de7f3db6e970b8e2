"""When an output folder may be resumed or replaced."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from funnelfold.errors import InputError
from funnelfold.formats.files import write_atomic

FORMAT_VERSION = 1
RUN = "run.json"


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomic(path, json.dumps({"format": FORMAT_VERSION, **content}, indent=2) + "\n")


def read_json(path: Path) -> dict[str, Any] | None:
    """None unless this is a file of ours, in the format that this version writes."""
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    return content if isinstance(content, dict) and content.get("format") == FORMAT_VERSION else None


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
        if parent.exists() and not parent.is_dir():
            raise InputError(f"{parent} is a file, and the results need a folder there. Choose another -o.")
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
