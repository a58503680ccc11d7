"""make dist, install and uninstall. toolchains.py also compiles the tarball and a clone afresh."""

import os
import re
import shutil
from pathlib import Path

import pytest
import support


@pytest.fixture
def source():
    """The release, unpacked, with the program under test in the place of a build."""
    support.run("tar", "xzf", support.release())
    (folder,) = Path().glob("mlp_train-*")
    shutil.copy(support.program(), folder / "mlp_train")
    for built in (support.nogpu_tool().parent, support.ROOT / "build/lib"):
        shutil.copytree(
            built, folder / built.relative_to(support.ROOT), symlinks=True, copy_function=shutil.copy
        )
    return folder


def make(folder, *words):
    """With no compiler, since none of these may build again."""
    return support.run("make", "-C", folder, "NVCC=", "CXX=false", *words)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()}


def test_the_installed_program_needs_no_source(source):
    prefix = Path("my programs").resolve()
    make(source, "install", f"PREFIX={prefix}")
    shutil.rmtree(source)
    Path("linked").symlink_to(prefix / "bin/mlp_train")
    for program in ("mlp_train", Path("linked").absolute()):
        done = support.run(program, "--case", "1", cwd="/", env={"PATH": str(prefix / "bin")})
        assert done.stdout.endswith("1 of 8 cases run, all passed\n")
    Path("a.cu").write_text(
        '__global__ void k() { printf("7"); }\nint main() { k<<<1, 2>>>(); cudaDeviceSynchronize(); }'
    )
    assert support.run(prefix / "bin/nogpu", "run", "a.cu").stdout == "77"


def test_destdir_and_uninstall(source):
    place = [f"DESTDIR={Path('stage').resolve()}", "PREFIX=/opt/mlp"]
    make(source, "install", *place)
    root = Path("stage/opt/mlp")
    wanted = {"bin/mlp_train", "bin/nogpu", "share/man/man1/mlp_train.1", "share/mlp_train/data/SOURCE.md"}
    assert wanted <= files_under(root) and len(files_under("stage")) == len(files_under(root))
    (root / "share/mlp_train/data/mine.csv").touch()
    make(source, "uninstall", *place)
    assert files_under(root) == {"share/mlp_train/data/mine.csv"}


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff, from Debian's groff-base")
def test_the_man_page_renders_with_every_flag(source):
    make(source, "install", f"PREFIX={Path.cwd()}")
    page = support.run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rHY=0", "share/man/man1/mlp_train.1")
    assert not page.stderr
    for command in [[], ["train"], ["eval"], ["predict"], ["sweep"], ["bench"]]:
        flags = re.findall(r"^  (--[a-z-]+)", support.mlp_train(*command, "--help").stdout, re.MULTILINE)
        assert flags and not [flag for flag in flags if flag not in page.stdout]


def test_the_tarball_holds_the_source_and_the_single_file(source):
    shutil.rmtree(source / "build")
    held = files_under(source)
    assert '\n#include "' not in (source / "mlp_train_single.cu").read_text()
    assert not re.search("/build/|__pycache__", support.run("tar", "tzf", support.release()).stdout)
    assert os.access(source / ".ci/run", os.X_OK)
    if (support.ROOT / ".git").exists():
        assert set(support.run("git", "-C", support.ROOT, "ls-files").stdout.splitlines()) <= held
