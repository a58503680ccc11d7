"""Writes a lab's kit: a starter with its sections left to write, and a Gradescope zip."""

from __future__ import annotations

import argparse
import json
import sys
import zipfile
from pathlib import Path

from lab import DEFAULT_SEED, ROOT, add_lab_options, course_of
from rehearsal import check_stubs, rehearsed
from starter import HANDED_OUT, marks_for_speed, starter_files, write_tree

AUTOGRADER = ROOT / "course" / "autograder"


def write_zip(path: Path, files: dict[str, bytes]) -> None:
    """The same files always give the same archive."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "out", type=lambda name: Path(name).expanduser(), nargs="?", help="the folder to write into"
    )
    add_lab_options(parser)
    options = parser.parse_args()
    lab = options.lab
    course = course_of(lab, options.settings, options.seed)
    out = options.out or Path("build", "course", "" if lab.is_capstone else lab.file.stem)

    starter = starter_files(lab, course)
    old, handed_out = out / "starter" / lab.file.name, out / "starter" / HANDED_OUT
    unedited = [starter[lab.file.name], *([handed_out.read_bytes()] if handed_out.exists() else [])]
    if old.exists() and old.read_bytes() not in unedited:
        sys.exit(f"{old}: differs from the starter's, and would be lost; move or remove {old.parent} first")
    if not lab.is_capstone:
        with rehearsed(lab, course) as grader:
            check_stubs(grader, lab)
    starter["README.md"] += marks_for_speed(lab, course).encode()
    write_tree(out / "starter", starter)
    write_zip(out / "starter.zip", {f"starter/{name}": content for name, content in starter.items()})

    # The autograder's harness is the starter too, so a submission finds no answer there to include.
    files = {f"harness/{name}": content for name, content in starter.items()}
    files.update({f"autograder/{path.name}": path.read_bytes() for path in AUTOGRADER.glob("*.py")})
    files.update({name: (AUTOGRADER / name).read_bytes() for name in ["setup.sh", "run_autograder"]})
    files["course.json"] = (json.dumps(course, indent=2) + "\n").encode()
    write_zip(out / "autograder.zip", files)

    is_seeded = "{seed}" in course["arguments"]
    print(f"for learners: {out / 'starter'}, also as starter.zip")
    print(
        f"for Gradescope: {out / 'autograder.zip'}" + (f", with seed {course['seed']}" if is_seeded else "")
    )
    if is_seeded and course["seed"] == DEFAULT_SEED:
        print("learners know that seed; pick your own with: make course SEED=N", file=sys.stderr)


if __name__ == "__main__":
    main()
