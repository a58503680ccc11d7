"""The sections of mlp_train.cu: edited in place, or replaced by a folder's files."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import ROOT, built, run, section

SOURCE = (ROOT / "mlp_train.cu").read_text()


def capstone(kernels="", code=0):
    done = run("make", "-s", "-C", ROOT, "capstone", f"KERNELS={kernels}", f"LINKED={Path.cwd()}", code=code)
    return Path("capstone.cu").read_text() if code == 0 else done.stderr


def test_with_no_folder_the_capstone_is_the_file():
    assert capstone() == SOURCE


def test_a_folder_replaces_just_the_sections_that_it_has():
    capstone(ROOT / "tests/mutants/right/split")
    assert section("sgd.cuh", Path("capstone.cu")) == section("sgd.cuh")
    assert (
        section("gemm.cuh", Path("capstone.cu")) == (ROOT / "tests/mutants/right/split/gemm.cuh").read_text()
    )


def test_a_folder_with_none_of_the_six_files_is_refused():
    Path("matmul.cuh").touch()
    assert "is not a folder with any of bias.cuh" in capstone(Path.cwd(), code=2)
    assert not Path("capstone.cu").exists()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_headers_macros_templates_and_the_files_own_names_do_not_stop_nvcc():
    shutil.copytree(ROOT / "tests/mutants/right/ordinary", "mine")
    shutil.copy(ROOT / "tests/mutants/right/registers/softmax.cuh", "mine")
    Path("mine/softmax.cuh").write_text(re.sub(r"\bT\b", "Number", Path("mine/softmax.cuh").read_text()))
    with open("mine/sgd.cuh", "a") as file:
        file.write(
            "#define CUDA_CHECK(call) ;\nconstexpr int kBatch = 1;\n"
            "__global__ void forward(int* x) { *x = kBatch; }\n"
        )
    assert '#include "' not in capstone(Path("mine").resolve())
    shutil.rmtree("mine")
    run("nvcc", "-std=c++17", "-arch=sm_75", "-Werror", "all-warnings", "-c", "capstone.cu")


@pytest.fixture
def checkout():
    """What `make check` needs, with its harness already built."""
    built("build/harness/cpu.o")
    for name in ["Makefile", "mlp_train.cu"]:
        shutil.copy2(ROOT / name, name)
    for name in ["base", "course", "data", "make", "nogpu"]:
        Path(name).symlink_to(ROOT / name)
    for name in ["translated", "harness", "objects/cpu/base", "objects/cpu/course", "objects/cpu/nogpu"]:
        shutil.copytree(ROOT / "build" / name, f"build/{name}")
    shutil.copy2(ROOT / "build/objects/cpu/command", "build/objects/cpu")


def test_an_edit_recompiles_just_the_kernels_and_is_judged_at_its_line(checkout):
    edited = SOURCE.replace("__syncthreads();  // the tiles are whole", "\n\n//")
    Path("mlp_train.cu").write_text(edited)
    done = run("make", "check", "CASE=1", "NVCC=", code=2)
    assert "build/objects" not in done.stdout and "case 1 onebatch-forward: FAILED" in done.stdout
    lines = edited.splitlines()
    found = re.search(
        r"gemm \(mlp_train.cu:(\d+)\).*writes at mlp_train.cu:(\d+) .* read at mlp_train.cu:(\d+)",
        done.stderr,
        re.S,
    )
    for number, text in zip(found.groups(), ["begin section gemm", "= next", "sum += tileA"], strict=True):
        assert text in lines[int(number) - 1]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_with_nvcc_too_an_edit_leaves_the_cases_alone_and_a_second_make_does_nothing(checkout):
    cases = "build/objects/cuda/course/capstone.cu.o"
    built(cases)
    shutil.copytree(ROOT / "build/objects/cuda/course", "build/objects/cuda/course")
    shutil.copy2(ROOT / "build/toolchain", "build")
    Path("mlp_train.cu").write_text(SOURCE.replace("__syncthreads();", "__syncthreads();\n"))
    assert "capstone.cu" not in run("make", cases).stdout

    def dates():
        return {path: path.stat().st_mtime_ns for path in Path("build").glob("[to]*/**/*")}

    before = dates()
    run("make", cases)
    assert dates() == before

    Path("mlp_train.cu").write_text(SOURCE + "#error in the cases\n")
    assert "in the cases" in run("make", cases, code=2).stderr


def test_a_lost_mark_is_named():
    Path("mine.cu").write_text(SOURCE.replace("end section relu", "the end"))
    done = run(
        "awk", "-f", ROOT / "course/splice.awk", "mine.cu", env=os.environ | {"PART": "kernels"}, code=2
    )
    assert "mine.cu" in done.stderr and "`end section relu`" in done.stderr
