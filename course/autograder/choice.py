"""Chooses the file of an upload that stands for each section, and says why each other one does not.

A section comes from a file of its name, such as gemm.cuh, or from a copy of the lab's file. Where several
folders offer it, one folder is taken: versions that were never compiled together are not mixed.
"""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from .sections import Section, sections_of
from .upload import Refusal, Upload

SET_ASIDE = re.compile(
    r"(?<![a-z])(old|older|bak|backups?|archive|previous|orig|original|tmp|trash|unused|build)(?![a-z])",
    re.I,
)
# What a browser or a course's site adds to a name: gemm-1, gemm (2), gemm copy, smith_123_gemm.
BEFORE_A_NAME = r"(?:(?P<owner>.*?)[ _-]+)??"
AFTER_A_NAME = r"(?:[ _-]*(?:\(\d+\)|\d+(?!\d)|copy))*"
INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)"([^"\n]+)"', re.M)


def renaming(name: str, stems: Iterable[str], endings: str = r"\.cuh?") -> re.Match[str] | None:
    """Whether a file's name is one of `stems`, or a renaming of it. The match has `owner` and `stem`."""
    known = "|".join(map(re.escape, stems))
    return re.fullmatch(rf"{BEFORE_A_NAME}(?P<stem>{known}){AFTER_A_NAME}{endings}(?:\.txt)?", name, re.I)


@dataclass(frozen=True)
class Offer:
    """What one file has for one section."""

    name: str
    path: str
    section: Section  # its line is 0 if the file is nothing but this section
    rank: int  # within a folder, the lowest is taken

    @property
    def folder(self) -> str:
        """A folder named kernels goes with the file beside it, as under `make check KERNELS=kernels`."""
        return re.sub(r"(^|/)kernels$", "", posixpath.dirname(self.path))

    @property
    def set_aside(self) -> int:
        return len(SET_ASIDE.findall(self.folder))


@dataclass
class Choice:
    taken: dict[str, Offer] = field(default_factory=dict)  # by section
    reasons: dict[str, str] = field(default_factory=dict)  # why a file that looks like work is not taken
    copies: list[str] = field(default_factory=list)  # of the lab's file


def is_the_projects(path: str, roots: set[str]) -> bool:
    """A copy of the repository has files of the same names: the ladder's, the tests' and the trainer's."""
    return any(
        path.startswith(f"{root}{folder}/") for root in roots for folder in ("course", "tests", "trainer")
    )


def offers_in(upload: Upload, file: str, stubs: dict[str, Section], choice: Choice) -> Iterator[Offer]:
    roots = {found[1] for path in upload.sources if (found := re.match(r"(.*/|)nogpu/", path))}
    included = {
        posixpath.basename(name) for text in upload.sources.values() for _, name in INCLUDE.findall(text)
    }
    names = {name.lower(): name for name in stubs}
    if len(stubs) == 1:  # its only section may come alone under the lab's name
        names.setdefault(posixpath.splitext(file)[0].lower(), *stubs)
    for path, text in upload.sources.items():
        base = posixpath.basename(path)
        if is_the_projects(path, roots):
            continue
        marked = {name: section for name, section in sections_of(text).items() if name in stubs}
        named = renaming(base, names)
        exact = named is not None and base == names[named["stem"].lower()] + ".cuh"
        is_program = re.search(r"\bmain\s*\(", text) is not None
        if named and (exact or not (marked or is_program or base in included)):
            name = names[named["stem"].lower()]
            yield Offer(name, path, Section(0, text), 0 if exact else 2)
        elif marked:
            choice.copies.append(path)
            choice.reasons[path] = "its sections are still the starter's"
            for name, section in marked.items():
                if section.text.split() != stubs[name].text.split():
                    yield Offer(name, path, section, 1 if base == file else 3)
        elif renaming(base, [posixpath.splitext(file)[0]]):
            choice.reasons[path] = "the comments that mark its sections are gone; put them back"


def only(offers: list[Offer]) -> Offer:
    """Of offers that are equally good, which must then be the same."""
    for other in offers:
        if other.section.text.split() != offers[0].section.text.split():
            raise Refusal(
                f"Both {offers[0].path} and {other.path} hold the section {other.name}, and they differ. "
                "Submit only the one to be graded."
            )
    return offers[0]


def best_of_each(offers: Iterable[Offer]) -> dict[str, Offer]:
    by_section = defaultdict(list)
    for offer in offers:
        by_section[offer.name].append(offer)
    return {
        name: only([offer for offer in rivals if offer.rank == min(each.rank for each in rivals)])
        for name, rivals in by_section.items()
    }


def choose(upload: Upload, file: str, stubs: dict[str, Section]) -> Choice:
    """Takes the folder with the most sections, and from the others only what it lacks."""
    choice = Choice()
    offers = list(offers_in(upload, file, stubs, choice))
    least = min((offer.set_aside for offer in offers), default=0)
    folders = defaultdict(list)
    for offer in offers:
        if offer.set_aside == least:
            folders[offer.folder].append(offer)

    sizes = {folder: len({offer.name for offer in its}) for folder, its in folders.items()}
    for size in sorted(set(sizes.values()), reverse=True):
        rivals = defaultdict(list)
        for folder in (folder for folder in folders if sizes[folder] == size):
            wanted = (offer for offer in folders[folder] if offer.name not in choice.taken)
            for name, offer in best_of_each(wanted).items():
                rivals[name].append(offer)
        choice.taken.update({name: only(its) for name, its in rivals.items()})

    for offer in offers:
        instead = choice.taken.get(offer.name)
        choice.reasons[offer.path] = (
            f"{instead.path} is taken instead" if instead else "its folder is set aside"
        )
    choice.taken = {name: choice.taken[name] for name in stubs if name in choice.taken}
    return choice
