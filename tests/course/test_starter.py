"""What a starter holds, and its notebook."""

import io
import json
import re
import subprocess
import sys
import tarfile
import types
from pathlib import Path

import pytest
import support
from autograder.sections import sections_of
from gradescope import SEED
from lab import LABS, course_of, lab_named
from starter import MAKE_TARGET, starter_files, write_tree

NAMES = ["capstone", *sorted(path.name for path in LABS.iterdir())]


def starter_of(name):
    lab = lab_named(name)
    return starter_files(lab, course_of(lab, None, SEED))


def code_of(text):
    """Its statements that are too long to be anyone's."""
    return {
        line
        for line in map(str.strip, text.splitlines())
        if len(line) > 45 and line.endswith(";") and "[" in line
    }


@pytest.mark.parametrize("name", NAMES)
def test_a_starter_is_small_and_holds_no_answer(name):
    files = starter_of(name)
    assert len(files) < 100
    for archive_name in [name for name in files if name.endswith(".tar.gz")]:
        with tarfile.open(fileobj=io.BytesIO(files[archive_name])) as archive:
            files |= {f"packed/{member.name}": archive.extractfile(member).read() for member in archive}
    assert not [name for name in files if re.search("trainer|ladder|labs|tests|fast", name)]

    programs = [support.ROOT / "mlp_train.cu", *LABS.glob("*/*.cu")]
    solutions = [section.text for path in programs for section in sections_of(path.read_text()).values()]
    solutions += [
        path.read_text() for path in [*LABS.glob("*/fast/*"), *support.ROOT.glob("course/ladder/*/*.cuh")]
    ]
    answers = code_of("".join(solutions))
    assert len(answers) > 30
    for path, content in files.items():
        text = content.decode(errors="replace")
        assert not code_of(text) & answers and str(SEED) not in text, path


def test_the_capstones_stubs_are_plain():
    stubs = "".join(
        section.text for section in sections_of(starter_of("capstone")["mlp_train.cu"].decode()).values()
    )
    kernels = re.findall(r"__global__ void \w+\(([^)]*)\) {\n  // Write this.\n}", stubs)
    assert len(kernels) == stubs.count("<<<") == 7 and not re.search("template|__device__|__shared__", stubs)
    assert all(
        re.fullmatch(r"(const )?(float|int|bool)\*? \w+", each.strip())
        for each in ",".join(kernels).split(",")
    )


@pytest.mark.parametrize("name", ["capstone", "scan"])
def test_every_link_and_target_that_a_starter_names_is_there(name):
    write_tree(Path("starter"), starter_of(name))
    pages = {page: page.read_text() for page in Path("starter").rglob("*.md")}
    links = [
        page.parent / link for page, text in pages.items() for link in re.findall(r"\]\(([^)#:]+)[)#]", text)
    ]
    assert links and not [link for link in links if not link.exists()]
    targets = [
        line.split()[0] for line in support.run("make", "-s", "-C", "starter", "help").stdout.splitlines()
    ]
    assert {"check", "analyze"} <= set(MAKE_TARGET.findall("\n".join(pages.values()))) <= set(targets)
    if name == "capstone":
        assert "## Reading a failure" in pages[Path("starter/docs/learning.md")]
        assert "`momentumStep(" in pages[Path("starter/docs/kernels.md")]


def test_work_in_an_old_starter_is_not_overwritten():
    write_tree(Path("course/starter"), starter_of("capstone") | {"mlp_train.cu": b"mine"})
    done = support.run(sys.executable, support.ROOT / "course/make_course.py", "course", code=1)
    assert "mlp_train.cu" in done.stderr
    assert Path("course/starter/mlp_train.cu").read_text() == "mine"


def upload_to_colab(monkeypatch, tree):
    with tarfile.open("upload.tar (1).gz", "w:gz") as archive:
        archive.add(tree, tree.name)
    files = types.SimpleNamespace(upload=lambda: {"upload.tar (1).gz": b""})
    monkeypatch.setitem(sys.modules, "google", types.ModuleType("google"))
    monkeypatch.setitem(sys.modules, "google.colab", types.SimpleNamespace(files=files))


def test_a_starters_notebook_checks_it(monkeypatch, capsys):
    """With a Makefile that is instant: other tests run the real one."""
    files = starter_of("scan") | {"Makefile": b"check cases:\n\t@echo made $@ for $(CASE)\n"}
    write_tree(Path("starter"), files)
    upload_to_colab(monkeypatch, Path("starter"))
    (cell,) = json.loads(files["scan.ipynb"])["cells"]
    exec("".join(cell["source"]).replace('arguments = ""', 'arguments = "CASE=2"'), {})
    assert "made check for 2\n" in capsys.readouterr().out and Path("scan/scan.cu").exists()


@pytest.mark.parametrize("way", ["git", "tarball"])
def test_the_notebook_fetches_builds_and_runs(way, monkeypatch, capsys):
    """On a tree whose `make` is instant: the real one is built by every other test."""
    tree = Path("release-1.0").resolve()
    tree.mkdir()
    (tree / "mlp_train.cu").write_text('#!/bin/sh\necho "ran with $*"\n')
    (tree / "Makefile").write_text("mlp_train: mlp_train.cu\n\tcp $< $@ && chmod +x $@\n")
    (cell,) = json.loads((support.ROOT / "course" / "mlp_train.ipynb").read_text())["cells"]
    code = "".join(cell["source"]).replace('arguments = ""', 'arguments = "--case 3"')
    if way == "git":
        for words in ["init", "add .", "-c user.name=a -c user.email=a@example.org commit -m first"]:
            subprocess.run(["git", *words.split()], cwd=tree, check=True, capture_output=True)
        code = code.replace('repository = ""', f'repository = "{tree.as_uri()}"')
    else:
        upload_to_colab(monkeypatch, tree)
    exec(code, {})
    assert capsys.readouterr().out.endswith("ran with --case 3\n")
