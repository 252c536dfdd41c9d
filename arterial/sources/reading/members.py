"""The tables inside a file: itself, or the members of an archive. Nothing is unpacked to disk."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

# What the standard library raises on a file that is cut short, damaged or locked with a password.
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, NotImplementedError)

_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_TAR_ENDINGS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_NOT_DATA = ("readme", "license", "licence")


def members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Each table's name within the file, which is empty for a plain file, and its bytes."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir() and is_data(entry.filename):
                    if entry.flag_bits & 1:
                        raise NotImplementedError("it needs a password")
                    with zipped.open(entry) as stream:
                        yield entry.filename, _unpacked(entry.filename, stream)
    elif path.name.lower().endswith(_TAR_ENDINGS):
        with tarfile.open(path) as tar:
            for item in tar:
                if item.isfile() and is_data(item.name) and (inner := tar.extractfile(item)):
                    yield str(PurePosixPath(item.name)), _unpacked(item.name, inner)
    else:
        with path.open("rb") as file:
            yield "", _unpacked(path.name, file)


def is_data(name: str) -> bool:
    """Not a read-me, nor what an operating system, a spreadsheet or an unfinished download leaves beside data."""
    path = PurePosixPath(name.lower())
    beside = path.name.startswith((".", "~$", *_NOT_DATA)) or path.suffix in (".part", ".tmp", ".crdownload")
    return not beside and "__macosx" not in path.parts and path.name not in ("thumbs.db", "desktop.ini", "_success")


def _unpacked(name: str, stream: IO[bytes]) -> IO[bytes]:
    unpack = _UNPACKERS.get(PurePosixPath(name.lower()).suffix)
    return unpack(stream) if unpack else stream
