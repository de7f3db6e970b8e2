"""Opening users' text files, and writing ours so that no reader ever sees half of one."""

import errno
import gzip
import io
import math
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
from typing import Any, BinaryIO, TextIO

from funnelfold.errors import FunnelfoldError, InputError

GZIP_MAGIC = b"\x1f\x8b"
MEGABYTE = 2**20
LONGEST_NAME = 60
MOST_LINES = 5_000_000  # of a file that is read whole
DEEPEST_PACKING, ANY_DEPTH = 250, 16 * MEGABYTE  # the most that data shrinks, unless it is as small as this

_OTHER_KINDS = {
    rb"\xff\xfe|\xfe\xff|\0?([^\0]\0){3}": "is in UTF-16; save it as UTF-8",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "is an Excel, Word or zip file; save or unpack it as plain text",
    rb"\{\\rtf": "is rich text; save it as plain text",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x1f\x9d": "is packed by bzip2, xz, zstd or compress; unpack it",
    rb"\x1f\x8b": "is gzipped twice; unpack it",
    rb"(?s).{257}ustar[\0 ]": "is a tar archive; unpack it",
}

_INVISIBLE = "\ufeff\u200b\x1a"  # a byte-order mark, a space of no width, the end mark of Windows' `copy`
_CODE_FENCE = re.compile(r"^ {0,3}```\w* *$", re.MULTILINE)

# A record's name becomes a folder beside these files, and Windows keeps the device names for itself.
_RESERVED = re.compile(r"(summary\.tsv|run\.json)$|(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def check_depth(path: Path, packed: int, unpacked: int) -> None:
    if unpacked > max(DEEPEST_PACKING * packed, ANY_DEPTH):
        raise InputError(
            f"{path}: it unpacks to over {DEEPEST_PACKING} times its size, which is the limit. "
            "If it is what you meant, unpack it yourself."
        )


def _too_large(path: Path, megabytes: float) -> InputError:
    return InputError(
        f"{path}: larger than the limit of {megabytes} MB; split it, or keep only what is needed."
    )


class _Metered(io.RawIOBase):
    """The bytes of a pipe or a gzip file, whose number only reading can tell."""

    def __init__(self, path: Path, file: io.BufferedReader, megabytes: float) -> None:
        self.path, self.file, self.megabytes, self.count = path, file, megabytes, 0
        self.source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.file.fileno()

    def readinto(self, buffer: Any) -> int:
        self.count += (count := self.source.readinto(buffer))
        if self.count > self.megabytes * MEGABYTE:
            raise _too_large(self.path, self.megabytes)
        if self.file.seekable():
            check_depth(self.path, self.file.tell(), self.count)
        return count


@contextmanager
def open_bytes(path: Path, megabytes: float = math.inf) -> Iterator[BinaryIO]:
    """Gzipped or not, whatever the file's name. The limit is on the unpacked size."""
    try:
        with path.open("rb") as file:
            is_plain = file.seekable() and path.is_file() and not file.peek(2).startswith(GZIP_MAGIC)
            if (size := path.stat().st_size) > megabytes * MEGABYTE:
                raise _too_large(path, megabytes)
            if not is_plain and DEEPEST_PACKING * size > megabytes * MEGABYTE:  # find out, holding none of it
                trial, scrap = _Metered(path, file, megabytes), bytearray(MEGABYTE)
                while trial.readinto(scrap):
                    pass
                file.seek(0)
            stream = file if is_plain else io.BufferedReader(_Metered(path, file, megabytes))
            start = stream.peek(512)
            for pattern, cause in _OTHER_KINDS.items():
                if re.match(pattern, start):
                    raise InputError(f"{path}: it {cause}.")
            yield stream
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip data is damaged or cut short ({error}).") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None


@contextmanager
def open_text(path: Path, megabytes: float = math.inf) -> Iterator[TextIO]:
    """UTF-8 text with plain newlines and no byte-order mark."""
    with open_bytes(path, megabytes) as stream:
        yield io.TextIOWrapper(stream, "utf-8-sig", "replace")


def as_typed(text: str) -> str:
    """Whole lines, without what copying from a page or joining files has added. None changes its number."""
    text = text.replace("\xa0", " ")
    for mark in _INVISIBLE:
        text = text.replace(mark, "")
    return _CODE_FENCE.sub("", text) if "`" in text else text


def read_text(path: Path, megabytes: int) -> str:
    """The whole text, unless it unpacks to more than the limit."""
    with open_text(path, megabytes) as stream:
        text = as_typed(stream.read())
    if text.count("\n") > MOST_LINES:
        raise InputError(f"{path}: more lines than the limit of {MOST_LINES:,}; split it.")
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
