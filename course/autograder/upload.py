"""Reads the source files of an upload into memory, from folders and archives alike.

Nothing is unpacked to disk, so no name in an archive can lead anywhere.
"""

from __future__ import annotations

import codecs
import functools
import io
import lzma
import os
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

SOURCES = (".cu", ".cuh", ".h", ".hpp", ".hh", ".hxx", ".inl", ".inc", ".cpp", ".cc", ".c", ".txt")
ARCHIVES = (".tar.gz", ".tar.bz2", ".tar.xz", ".zip", ".tar", ".tgz")
TOOL_ARCHIVES = ("nogpu.tar.gz", "audits.tar.gz")  # the starter's own
DAMAGED = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)

MEGABYTE = 1 << 20
MOST_FILES = 20_000
MOST_MEGABYTES = 1000  # of all files, unpacked
MOST_READ_MEGABYTES = 100  # of those that are opened: source files and archives
MOST_SOURCE_MEGABYTES = 1
MOST_NESTING = 2  # an archive may hold an archive

Member = tuple[
    str, int, Callable[[], bytes] | None
]  # a name, a size, and how to read it if it is a plain file


class Refusal(Exception):
    """The submission cannot be graded as it is. The text is for its author."""


def is_litter(name: str) -> bool:
    """What editors, git and file managers leave behind."""
    return any(
        part in ("__MACOSX", "Thumbs.db", "desktop.ini") or (part.startswith(".") and part not in (".", ".."))
        for part in name.split("/")
    )


def is_archive(name: str) -> bool:
    """A browser renames a second x.tar.gz to "x.tar (1).gz"."""
    return name.lower().endswith(ARCHIVES) or (name.lower().endswith(".gz") and ".tar" in name.lower())


def decoded(content: bytes) -> str:
    """As any editor saves it. A byte that is not UTF-8 is kept, and written back as it was."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = content.decode("utf-16", "replace")
    else:
        text = content.decode("utf-8-sig", "surrogateescape")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def members_of_archive(content: bytes) -> Iterator[Member]:
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for entry in archive.infolist():
                name = entry.filename.replace("\\", "/")  # as older Windows writes it
                read = functools.partial(archive.read, entry)
                if not name.endswith("/"):
                    yield name, entry.file_size, None if entry.external_attr >> 28 == 0o12 else read
        return
    try:
        with tarfile.open(fileobj=io.BytesIO(content)) as tape:
            for member in tape:
                file = tape.extractfile(member) if member.isfile() else None
                if not member.isdir():
                    yield member.name, member.size, file.read if file else None
    except tarfile.ReadError:
        raise ValueError("it is damaged, or is not a zip file or a tar file") from None


def member_on_disk(name: str, path: Path, within: Path) -> Member:
    """A link counts only if it leads to a file of the same submission."""
    real = Path(os.path.realpath(path))
    if real.is_file() and real.is_relative_to(within):
        return name, real.stat().st_size, real.read_bytes
    return name, 0, None


def members_of_folder(folder: Path) -> Iterator[Member]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_litter(name))
        links = [name for name in folders if Path(parent, name).is_symlink()]
        for path in (Path(parent, name) for name in sorted(files + links)):
            yield member_on_disk(path.relative_to(folder).as_posix(), path, folder)


@dataclass
class Upload:
    sources: dict[str, str] = field(default_factory=dict)  # by path
    others: dict[str, str] = field(default_factory=dict)  # and why each was not read, if that is not plain
    files: int = 0
    size: int = 0
    size_read: int = 0

    @classmethod
    def of_folder(cls, folder: Path) -> Upload:
        upload = cls()
        upload.add(members_of_folder(folder.resolve()))
        return upload

    @classmethod
    def of_files(cls, files: Mapping[str, Path]) -> Upload:
        upload = cls()
        upload.add(
            member_on_disk(name, path, path.parent.resolve() / path.name) for name, path in files.items()
        )
        return upload

    def add(self, members: Iterator[Member], folder: str = "", nesting: int = 0) -> None:
        for name, size, read in members:
            self.files += 1
            self.size += size
            if self.files > MOST_FILES or self.size > MOST_MEGABYTES * MEGABYTE:
                raise Refusal(
                    f"It holds over {MOST_FILES:,} files or {MOST_MEGABYTES} MB; send just your source."
                )
            if not is_litter(name):
                path = posixpath.normpath(f"/{folder}/{name}").lstrip("/")
                try:
                    self.add_file(path, size, read, nesting)
                except DAMAGED as error:
                    self.others[path] = f"cannot be read: {error}"

    def add_file(self, path: str, size: int, read: Callable[[], bytes] | None, nesting: int) -> None:
        opens = is_archive(path) and nesting < MOST_NESTING and posixpath.basename(path) not in TOOL_ARCHIVES
        if read is None:
            self.others[path] = "a link or a special file"
        elif not opens and not path.lower().endswith(SOURCES):
            self.others[path] = (
                "only zip and tar archives are opened" if path.endswith((".rar", ".7z")) else ""
            )
        elif not opens and size > MOST_SOURCE_MEGABYTES * MEGABYTE:
            self.others[path] = f"over {MOST_SOURCE_MEGABYTES} MB"
        elif self.size_read + size > MOST_READ_MEGABYTES * MEGABYTE:
            self.others[path] = f"past the {MOST_READ_MEGABYTES} MB that are read"
        else:
            self.size_read += size
            if opens:
                self.add(members_of_archive(read()), path, nesting + 1)
            else:
                self.sources[path] = decoded(read())
