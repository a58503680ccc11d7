"""Divides a folder of a class's uploads into submissions, so that everything in it belongs to one."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from autograder.choice import renaming
from autograder.upload import ARCHIVES, Refusal, Upload, is_archive, is_litter

# Canvas names a download student_ID_FILEID_name, so one student's files differ in their second number.
FROM_CANVAS = re.compile(r"([^_]+(?:_late)?_\d+)_\d+_(.+)", re.I)
ARCHIVE_ENDING = re.compile("(" + "|".join(map(re.escape, ARCHIVES)) + ")$", re.I)


@dataclass(frozen=True)
class Entry:
    """A row of the grades: a folder, an archive, or one student's loose files."""

    name: str
    paths: tuple[Path, ...]

    def read(self) -> Upload:
        if not self.paths[0].exists():
            raise Refusal("It is a link that leads nowhere.")
        if self.paths[0].is_dir():
            return Upload.of_folder(self.paths[0])
        # A teacher may link to an archive. A loose file's link could lead to anyone's source.
        return Upload.of_files(
            {path.name: path.resolve() if is_archive(path.name) else path for path in self.paths}
        )


def by_owner(files: list[Path], stems: Collection[str]) -> dict[str, list[Path]]:
    """Loose files go by what comes before a name that the lab knows: smith_123, in smith_123_gemm.cuh."""
    owned: dict[str, list[Path]] = defaultdict(list)
    from_canvas = defaultdict(list)
    for path in files:
        if found := FROM_CANVAS.fullmatch(path.name):
            from_canvas[found[1]].append((found[2], path))
    for owner, its in from_canvas.items():
        if len(dict(its)) == len(its):  # if a name comes twice, the second number tells students apart
            owned[owner] = [path for _, path in its]

    rest = []
    for path in sorted(set(files).difference(*owned.values())):
        if found := renaming(path.name, stems):
            owned[found["owner"] or ("(no name)" if path.suffix == ".cuh" else path.stem)].append(path)
        elif path.suffix == ".cu":
            owned[path.stem].append(path)
        else:
            rest.append(path)
    owners = sorted(owned, key=len, reverse=True)
    for path in rest:
        fitting = (owner for owner in owners if re.match(re.escape(owner) + "[ _.-]", path.name))
        owned[next(fitting, path.name)].append(path)
    return owned


def entries_of(folder: Path, stems: Collection[str], grades: Path) -> list[Entry]:
    """`stems` are the names of the lab's file and sections. The file of `grades` may lie in the folder."""
    paths = [
        path
        for path in sorted(folder.iterdir())
        if not is_litter(path.name) and path.resolve() != grades.resolve()
    ]
    whole = [path for path in paths if not path.is_file() or is_archive(path.name)]
    entries = [
        Entry(ARCHIVE_ENDING.sub("", path.name) if path.is_file() else path.name, (path,)) for path in whole
    ]
    loose = by_owner(sorted(set(paths) - set(whole)), stems)
    entries += [Entry(owner, tuple(its)) for owner, its in loose.items()]
    times = Counter(entry.name for entry in entries)
    entries = [
        Entry(entry.paths[0].name, entry.paths) if times[entry.name] > 1 else entry for entry in entries
    ]
    return sorted(entries, key=lambda entry: entry.name)
