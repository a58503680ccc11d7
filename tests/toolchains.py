"""`make test-toolchains`: each compiler builds with no warning, prints the same, and trains the same bytes.

It is too slow for `make test`. A missing tool fails, naming its package. CUDA toolkits that are not
installed, and zlib for aarch64, are fetched from conda-forge into build/ with micromamba.
"""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import support

EXPECTED = (support.ROOT / "tests/expected_stdout.txt").read_text()
ARCHITECTURES = "sm_75 sm_80 sm_86 sm_89 sm_90 sm_120"
CONTRACTING = "-march=native -ffp-contract=fast"
HOURS = 3 * 3600

# Between them these reach every activation, loss, optimiser, schedule and precision.
RECIPES = [
    "--recipe capstone --epochs 1",
    "--data table.csv --target class --epochs 3 --hidden 33-17 --activation gelu --dropout 0.2",
    "--data table.csv --target class --epochs 3 --activation tanh --loss brier --lr 0.1 --clip-norm 0.1",
    "--data table.csv --target value --epochs 3 --activation sigmoid --weight-decay 0.01 --precision f64",
    "--data table.csv --target class --epochs 1 --hidden 20 --engine fused",
    "--data table.csv --target class --epochs 1 --hidden 20 --engine graph --label-smoothing 0.1",
]


def need(program, package):
    assert shutil.which(program), f"{program} is missing: install {package}"
    return program


def from_conda(name, *packages):
    prefix = support.ROOT / "build/conda" / name
    if not (prefix / "complete").exists():
        create = [need("micromamba", "micromamba"), "create", "--yes", "--channel", "conda-forge"]
        support.run(*create, "--prefix", prefix, *packages, timeout=HOURS)
        (prefix / "complete").touch()
    return prefix


def nvcc(version):
    installed = shutil.which("nvcc")
    if installed and f"release {version.split('.')[0]}." in support.run(installed, "--version").stdout:
        return installed
    return from_conda(f"cuda-{version}", f"cuda-nvcc={version}") / "bin/nvcc"


def build(name, *settings):
    target = f"build/toolchains/{name}"
    support.run("make", "-C", support.ROOT, target, "WERROR=1", "OPTIMIZE=-O3", *settings, timeout=HOURS)
    return support.ROOT / target


def check_cases(*command):
    assert support.run(*command, "--timeout", HOURS, cwd="/", timeout=HOURS).stdout == EXPECTED


def check_models(*command):
    rng = np.random.default_rng(8)
    x = rng.normal(3, 2, (300, 7))
    table = np.column_stack([x, x[:, :3].argmax(1), x @ rng.normal(size=7)])
    np.savetxt("table.csv", table, "%.6g", ",", header="a,b,c,d,e,f,g,class,value", comments="")
    for recipe in RECIPES:
        flags = ["train", "--device", "cpu", *recipe.split(), "--out"]
        support.mlp_train(*flags, "wanted.safetensors")
        support.run(*command, *flags, "got.safetensors", timeout=HOURS)
        assert Path("got.safetensors").read_bytes() == Path("wanted.safetensors").read_bytes(), recipe


@pytest.mark.parametrize("check", [check_cases, check_models])
def test_aarch64(check):
    with support.taking_turns("aarch64"):
        zlib = from_conda("aarch64", "--platform", "linux-aarch64", "zlib")
        compiler = need("aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu")
        libraries = f"LDLIBS=-static -L{zlib}/lib -lz"
        program = build("aarch64", "NVCC=", f"CXX={compiler}", f"CXXFLAGS=-I{zlib}/include", libraries)
    check(need("qemu-aarch64", "qemu-user"), program)


@pytest.mark.parametrize("version", ["12.9", "13.0"])
def test_cuda(version):
    program = build(f"cuda-{version}", f"NVCC={nvcc(version)}", f"ARCH={ARCHITECTURES}")
    check_cases(program, "--device", "cpu")
    check_models(program)


@pytest.mark.parametrize(
    ("name", "compiler", "flags"),
    [
        ("g++", "g++", ""),
        ("g++-native", "g++", CONTRACTING),
        ("clang-native", "clang++", CONTRACTING),
        ("clang-libc++", "clang++", "-stdlib=libc++"),  # the standard library of macOS; Debian's libc++-dev
    ],
)
def test_cxx(name, compiler, flags):
    program = build(name, "NVCC=", f"CXX={need(compiler, compiler)}", f"CXXFLAGS={flags}")
    check_cases(program)
    check_models(program)


@pytest.mark.parametrize("origin", ["tarball", "clone"])
def test_installed_from_a_fresh_source(origin):
    if origin == "clone":
        if not (support.ROOT / ".git").exists():
            pytest.skip("this tree is not a git checkout")
        support.run("git", "clone", support.ROOT.as_uri(), "source")
    else:
        os.mkdir("source")
        support.run("tar", "xzf", support.release(), "-C", "source", "--strip-components=1")
    support.run("make", "-C", "source", "install", "NVCC=", f"PREFIX={Path.cwd()}", timeout=HOURS)
    shutil.rmtree("source")
    check_cases(Path("bin/mlp_train").resolve())
