"""How make chooses a toolchain, tried with stand-ins for nvcc and nvidia-smi; and the single file."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import support

CUDA_12 = "sm_50 sm_60 sm_61 sm_70 sm_75 sm_80 sm_86 sm_89 sm_90"
CUDA_13 = "sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_120"
PORTABLE = ["sm_75", "sm_80", "sm_90a", "compute_90"]
ANY_CARD = ["compute_75"]
WRITE_OUTPUT = 'while [ $# -gt 1 ]; do [ "$1" = -o ] && : > "$2" > "${2%.o}.d"; shift; done'


def tool(name, script=""):
    path = Path("bin", name)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def nvcc(codes=CUDA_13, accepts="g++", options=""):
    tool(
        "nvcc",
        f"""[ "$1" = --list-gpu-code ] && printf '%s\\n' {codes} && exit
        [ "$1" = --help ] && echo '{options}' && exit
        [ "$2" = {accepts} ] || {{ echo '#error -- unsupported GNU version!' >&2; exit 1; }}
        {WRITE_OUTPUT}""",
    )


@pytest.fixture
def make():
    """Runs our makefiles on an empty program, with only the tools that a test provides."""
    Path("bin").mkdir()
    for name in ["make", "sed", "sort", "grep", "mkdir", "cmp", "find", "rm", "awk", "cp", "mv", "touch"]:
        Path("bin", name).symlink_to(shutil.which(name))
    tool("g++", WRITE_OUTPUT)
    shutil.copytree(support.ROOT / "make", "make")
    shutil.copy(support.ROOT / "Makefile", ".")
    for name in ["mlp_train.cu", "base", "course", "front", "nogpu", "trainer"]:
        Path(name).symlink_to(support.ROOT / name)
    environment = {"PATH": str(Path("bin").resolve()), "CUDA_HOME": str(Path("cuda").resolve())}

    def run(*words, code=0, **more):
        if not Path("build/bin").exists():  # the build runs nogpu, which these compilers cannot make
            Path("build/bin").mkdir(parents=True)
            shutil.copy(support.nogpu_tool(), "build/bin")
        return support.run("make", *words, env=environment | more, code=code)

    return run


def codes(done):
    """What the kernels were compiled for. Every part must agree."""
    lines = {tuple(re.findall(r",code=(\w+)", line)) for line in done.stdout.splitlines() if ",code=" in line}
    assert len(lines) <= 1
    return list(*lines)


@pytest.mark.parametrize(
    ("known", "cards", "built", "note"),
    [
        (CUDA_13, None, ANY_CARD, "no GPU was found: building for compute_75 and newer"),
        (CUDA_12, "'NVIDIA-SMI has failed'", ANY_CARD, "no GPU was found"),
        (CUDA_13, "7.5", ["sm_75", "compute_75"], ""),
        (CUDA_13, "9.0", ["sm_90a"], ""),
        (CUDA_13, "12.0 8.6 8.6", ["sm_86", "sm_120", "compute_120"], ""),
        (CUDA_12, "12.0", PORTABLE, "this nvcc cannot compile for sm_120"),
        (CUDA_13, "6.0", ANY_CARD, "a card here is sm_60; mlp_train needs sm_75 or later"),
        (CUDA_12, "6.1 8.6", ["sm_86", "compute_86"], "a card here is sm_61; mlp_train needs sm_75 or later"),
    ],
)
def test_the_architectures_follow_the_cards(make, known, cards, built, note):
    nvcc(known)
    if cards:
        tool("nvidia-smi", f"printf '%s\\n' {cards}")
    done = make()
    assert codes(done) == built
    assert note in done.stderr and bool(note) == bool(done.stderr)


@pytest.mark.parametrize("options", ["", "--jump-table-density <number>"])
def test_the_generic_kernel_gets_a_jump_table_where_nvcc_can_make_one(make, options):
    nvcc(options=options)
    asked = [line for line in make().stdout.splitlines() if "--jump-table-density" in line]
    assert ["generic/kernel.cu" in line for line in asked] == ([True] if options else [])


def test_arch_overrides_and_rebuilds(make):
    nvcc()
    assert codes(make("ARCH=sm_80,sm_89")) == ["sm_80", "sm_89", "compute_89"]
    assert codes(make("ARCH=sm_80,sm_89")) == []
    done = make("ARCH=portable")
    assert codes(done) == PORTABLE and not done.stderr


def test_an_arch_that_is_not_ours(make):
    nvcc()
    assert codes(make(ARCH="x86_64")) == ANY_CARD
    assert codes(make(ARCH="sm_86")) == ["sm_86", "compute_86"]
    assert "names such as sm_86, not native" in make("ARCH=native", code=2).stderr


def test_without_nvcc_the_cxx_compiler_builds(make):
    assert make().stdout.startswith("g++ ")
    Path("bin/g++").rename("bin/clang++")
    assert make().stdout.startswith("clang++ ")
    nvcc()
    make("clean")
    assert {line.split()[0] for line in make("NVCC=").stdout.splitlines()} == {"clang++"}


def test_nvcc_is_found_off_the_path(make):
    nvcc()
    Path("cuda/bin").mkdir(parents=True)
    Path("bin/nvcc").rename("cuda/bin/nvcc")
    assert "cuda/bin/nvcc -ccbin g++ " in make().stdout


def test_a_toolkit_or_an_arch_that_is_too_old(make):
    nvcc(CUDA_12)
    assert "needs sm_75 or later" in make("ARCH=sm_61", code=2).stderr
    tool("nvcc", "echo 'Cuda compilation tools, release 11.8, V11.8.89'")
    (line,) = make(code=2).stderr.splitlines()
    assert "is CUDA 11.8" in line and "make NVCC=" in line


def test_a_space_in_the_path_of_nvcc(make):
    nvcc()
    Path("my cuda/bin").mkdir(parents=True)
    Path("bin/nvcc").rename("my cuda/bin/nvcc")
    assert codes(make(CUDA_HOME=str(Path("my cuda").resolve()))) == ANY_CARD


def test_nvcc_passes_the_environments_flags_on(make):
    nvcc()
    lines = make(CPPFLAGS="-isystem /zlib", LDFLAGS="-Wl,-rpath,/zlib").stdout.splitlines()
    assert all("-Xcompiler=-isystem -Xcompiler=/zlib" in line for line in lines if ",code=" in line)
    assert r"-Xcompiler=-Wl\\,-rpath\\,/zlib" in lines[-1]


def test_a_compiler_too_new_for_nvcc(make):
    nvcc(accepts="g++-12")
    refusal = make(code=2).stderr
    assert "unsupported GNU version" in refusal and "make NVCC=" in refusal
    make("clean", "help")
    tool("g++-14")
    tool("g++-12", WRITE_OUTPUT)
    assert " -ccbin g++-12 " in make().stdout


def test_make_profile_fails_if_nsys_writes_no_report(make):
    assert "install Nsight Systems" in make("profile", code=2).stderr
    tool("nsys")
    Path("mlp.nsys-rep").write_text("an earlier report")
    done = make("profile", "ENGINE=graph", code=2)
    assert "wrote no report" in done.stderr
    for words in ["--capture-range-end=stop", "--cuda-graph-trace=node", "--profile --engine graph"]:
        assert words in done.stdout


def test_a_missing_zlib_names_its_package():
    listing = support.run("g++", "-E", "-v", "-x", "c++", os.devnull, env=os.environ | {"LC_ALL": "C"}).stderr
    flags = ["-nostdinc"]
    for index, folder in enumerate(listing.split("<...> search starts here:")[1].split("End of")[0].split()):
        Path(str(index)).mkdir()
        for entry in Path(folder).iterdir():
            if entry.name != "zlib.h":
                Path(str(index), entry.name).symlink_to(entry)
        flags += ["-isystem", index]
    done = support.run(
        "g++",
        "-std=c++17",
        "-E",
        *flags,
        "-x",
        "c++",
        support.ROOT / "front/main.cpp",
        "-I",
        support.ROOT,
        code=1,
    )
    assert "zlib1g-dev" in next(line for line in done.stderr.splitlines() if "error" in line)


@pytest.mark.parametrize("flags", [[], ["-DFIRST"]])
def test_the_single_file_keeps_the_meaning_of_includes(flags):
    files = {
        "LICENSE": "Terms\n",
        "once.h": "#pragma once\nonce\n",
        "twice.h": '#include "code.cuh"\n#include <code.cuh>\n',
        "code.cuh": "code\n",
        "main.cu": '#ifdef FIRST\n#include "once.h"\n#endif\n#include "once.h"\n#include "once.h"\n'
        '#include "twice.h"\n',
    }
    for name, text in files.items():
        Path(name).write_text(text)
    single = support.run(
        sys.executable, support.ROOT / "tools/single_file.py", "main.cu", "single.cu", "."
    ).stdout
    for name in files:
        Path(name).unlink()
    expanded = support.run("g++", "-E", "-P", *flags, "-x", "c++", "-", input=single).stdout
    assert expanded.split() == ["once", "code", "code"]
