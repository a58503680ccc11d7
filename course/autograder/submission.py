"""Puts the chosen sections of an upload into a starter, with the headers that they include."""

from __future__ import annotations

import posixpath
import re
import shutil
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from .choice import INCLUDE, choose, renaming
from .sections import Section, outside_sections, sections_of, with_sections
from .upload import Upload

KERNELS = "kernels"  # the folder that holds a submission's own files
SYSTEM_INCLUDE = re.compile(r"\s*#\s*include\s*<\w[\w/+-]*(\.\w+)?>")
MOST_LISTED = 30


class Submission:
    def __init__(self, upload: Upload, file: str, starter: str) -> None:
        self.upload, self.file, self.starter = upload, file, starter
        self.choice = choose(upload, file, sections_of(starter))
        self.taken = self.choice.taken
        self.home = next((posixpath.dirname(offer.path) for offer in self.taken.values()), "")

    def header(self, name: str, includer: str) -> str | None:
        """The file that an #include means. An upload may have lost its folders, or been renamed."""
        name, folder = name.replace("\\", "/"), posixpath.dirname(includer)
        for start in (folder, self.home):
            if (path := posixpath.normpath(posixpath.join(start, name))) in self.upload.sources:
                return path
        base = posixpath.basename(name)
        stem, ending = posixpath.splitext(base)
        alike = [
            path for path in self.upload.sources if posixpath.dirname(path) == folder and path != includer
        ]
        alike = [path for path in alike if renaming(posixpath.basename(path), [stem], re.escape(ending))]
        same = [path for path in alike if posixpath.basename(path) == base]
        return (same or alike)[0] if len(same or alike) == 1 else None

    def place_of(self, path: str) -> str:
        """Where a file of the upload goes in the starter."""
        for name, offer in self.taken.items():
            if offer.path == path:
                return self.file if offer.section.line else f"{KERNELS}/{name}.cuh"
        within = posixpath.relpath(f"/{path}", f"/{self.home}")
        is_clear = not within.startswith("../") and within.removesuffix(".cuh") not in sections_of(
            self.starter
        )
        return f"{KERNELS}/" + (within if is_clear else "upload/" + re.sub(r'["\\\n]', "_", path))

    def relocated(self, text: str, path: str, headers: dict[str, str]) -> str:
        """A text of the file `path`, with each #include pointing to its new place. Collects the headers."""

        def pointed(found: re.Match[str]) -> str:
            # The starter declares what the interface.h of earlier versions did.
            header = None if found[2].endswith("interface.h") else self.header(found[2], path)
            if header is None or self.place_of(header) == self.file:
                return found[0]
            if header not in headers:
                headers[header] = ""  # headers may include each other
                headers[header] = self.relocated(self.upload.sources[header], header, headers)
            folder = posixpath.dirname(self.place_of(path))
            return f'{found[1]}"{posixpath.relpath(f"/{self.place_of(header)}", f"/{folder}")}"'

        return INCLUDE.sub(pointed, text)

    def added_outside(self, path: str) -> list[str]:
        ours = {"".join(line.split()) for line in outside_sections(self.starter)}
        return [
            line for line in outside_sections(self.upload.sources[path]) if "".join(line.split()) not in ours
        ]

    def write(self, work: Path, starter: str, names: Collection[str]) -> list[str]:
        """Writes `starter` with just those sections in it. Returns what make must be told."""
        headers: dict[str, str] = {}
        files, in_place, top = {}, {}, {}
        for name in names:
            offer = self.taken[name]
            text = self.relocated(offer.section.text, offer.path, headers)
            if offer.section.line:
                in_place[name] = Section(offer.section.line, text)
                top.update(
                    {
                        found[0]: 1
                        for line in self.added_outside(offer.path)
                        if (found := SYSTEM_INCLUDE.match(line))
                    }
                )
            else:
                files[self.place_of(offer.path)] = text
        settings = [f"KERNELS={KERNELS}"] if files else []
        files.update({self.place_of(path): text for path, text in headers.items()})
        files[self.file] = with_sections("".join(f"{line}\n" for line in top) + starter, in_place)

        shutil.rmtree(work / KERNELS, ignore_errors=True)
        for name, text in files.items():
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).write_text(text, "utf-8", "surrogateescape")
        return settings

    def blamed_by(self, errors: str) -> str | None:
        """The section in which a compiler found its first error, if that is clear."""
        found = re.search(r"([^\s/:]+)[:(](\d+)[:)][\d: ]*(fatal )?error", errors)
        if not found:
            return None
        for name, offer in self.taken.items():
            first, last = offer.section.line, offer.section.line + offer.section.text.count("\n")
            is_within = not first or first < int(found[2]) <= last
            if found[1] == posixpath.basename(self.place_of(offer.path)) and is_within:
                return name
        return None

    def account(self) -> list[str]:
        """Says exactly what is taken, and what is not."""
        headers: dict[str, str] = {}
        files, copies = [], defaultdict(list)
        for name, offer in self.taken.items():
            self.relocated(offer.section.text, offer.path, headers)
            if offer.section.line:
                copies[offer.path].append(name)
            else:
                files.append(offer.path + ("" if offer.rank == 0 else f" (as {name}.cuh)"))
        used = {offer.path for offer in self.taken.values()}
        files += [path for path in headers if path not in used]
        files += [
            f"the section{'s' * (len(names) > 1)} {', '.join(names)} of {path}"
            for path, names in copies.items()
        ]
        messages = ["Graded: " + ", ".join(files)] if files else []

        if missing := [name for name in sections_of(self.starter) if name not in self.taken]:
            messages.append(
                "Not in the submission, so taken from the starter: "
                + ", ".join(f"{name}.cuh" for name in missing)
            )
        for path in copies:
            if lost := [name for name in missing if name not in sections_of(self.upload.sources[path])]:
                messages.append(
                    f"In {path}, put back the comments that mark the sections: {', '.join(lost)}."
                )
            elif added := [line for line in self.added_outside(path) if not SYSTEM_INCLUDE.match(line)]:
                messages.append(
                    f"Only the marked sections are used. Outside them {path} has {len(added)} new or changed "
                    f"lines, of which the first is: {added[0].strip()[:100]}"
                )

        left = {**dict.fromkeys(self.upload.sources, ""), **self.upload.others, **self.choice.reasons}
        paths = sorted(
            left.keys() - used - headers.keys(), key=lambda path: (not left[path], path.count("/"), path)
        )
        listed = [path + (f" ({left[path]})" if left[path] else "") for path in paths[:MOST_LISTED]]
        listed += [f"and {len(paths) - MOST_LISTED} more"] if len(paths) > MOST_LISTED else []
        return messages + (["Not taken: " + ", ".join(listed)] if listed else [])
