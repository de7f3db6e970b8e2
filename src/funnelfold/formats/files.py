"""Opening users' text files, and writing ours so that no reader ever sees half of one."""

import errno
import gzip
import io
import os
import re
import shutil
import unicodedata
import uuid
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from funnelfold.errors import FunnelfoldError, InputError

GZIP_MAGIC = b"\x1f\x8b"
MEGABYTE = 2**20
LONGEST_NAME = 60

# A record's name becomes a folder beside these files, and Windows keeps the device names for itself.
_RESERVED = re.compile(r"(summary\.tsv|run\.json)$|(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """UTF-8 text, gzipped or not whatever the file's name, with plain newlines and no byte-order mark."""
    try:
        with path.open("rb") as raw:
            packed = raw.peek(2).startswith(GZIP_MAGIC)
            yield io.TextIOWrapper(gzip.GzipFile(fileobj=raw) if packed else raw, "utf-8-sig", "replace")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip data is damaged or cut short ({error}).") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None


def read_text(path: Path, megabytes: int) -> str:
    """The whole text, unless it unpacks to more than the limit."""
    with open_text(path) as stream:
        text = stream.read(megabytes * MEGABYTE + 1)
    if len(text) > megabytes * MEGABYTE:
        raise InputError(f"{path}: larger than the limit of {megabytes} MB; split it.")
    return text


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failure to write under the name that the user knows."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = " Make room and run the command again; what is finished is kept." if full else ""
        raise FunnelfoldError(f"{path}: cannot be written: {error.strerror}.{remedy}") from None


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
        finally:
            _remove(partial)


def remove_partial(folder: Path) -> None:
    """What a killed process left. Nobody else may be writing there."""
    for path in folder.glob(f".{'[0-9a-f]' * 32}.partial"):
        _remove(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A new name beside `path` to write to. It replaces `path` only if the block ends well."""
    with _beside(path) as partial:
        yield partial
        partial.replace(path)


def _encoded(content: str | bytes) -> bytes:
    return content.encode(errors="replace") if isinstance(content, str) else content


def write_atomic(path: Path, content: str | bytes) -> None:
    """Create or replace a file in one step, making its folder if need be."""
    with replacing(path) as partial:
        partial.write_bytes(_encoded(content))


def write_folder(path: Path, files: Mapping[str, str | bytes], last: str) -> None:
    """A new folder appears whole, with its files on the disk. An existing one gets `last` after the rest."""
    with _beside(path) as partial:
        partial.mkdir()
        for name, content in files.items():
            (partial / name).write_bytes(_encoded(content))
        for name in files:
            with (partial / name).open("ab") as file:
                os.fsync(file)
        if not path.exists():
            partial.rename(path)
            return
        remove_partial(path)
        for name in sorted(files, key=lambda name: name == last):
            (partial / name).replace(path / name)


class UniqueNames:
    """Hands out names that are safe for files anywhere and that differ by more than case."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def claim(self, text: str, fallback: str) -> str:
        plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
        base = re.sub(r"[^A-Za-z0-9._-]+", "_", plain).lstrip("._-")[:LONGEST_NAME].rstrip("._") or fallback
        if _RESERVED.match(base):
            base = f"x_{base}"[:LONGEST_NAME].rstrip(".")
        name = base
        while name.lower() in self._uses:
            self._uses[base.lower()] += 1
            suffix = f"_{self._uses[base.lower()]}"
            name = base[: LONGEST_NAME - len(suffix)] + suffix
        self._uses[name.lower()] = 1
        return name
