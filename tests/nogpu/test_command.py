"""The nogpu command builds programs as they are written, and takes nvcc's command line."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import ROOT, nogpu_tool, run

AS_WRITTEN = ROOT / "tests/programs/as_written"
FILES = [AS_WRITTEN / name for name in ("main.cu", "second.cu", "host.cpp")]
EXPECTED = (AS_WRITTEN / "expected.txt").read_text()
WITHOUT_NVCC = os.environ | {"NVCC": ""}


def nogpu(*words, **options):
    return run(nogpu_tool(), *words, env=WITHOUT_NVCC, **options)


def test_the_guide_shows_what_happens():
    source, report = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/nogpu.md").read_text(), re.S)
    Path("add.cu").write_text(source)
    assert nogpu("check", "add.cu", code=1).stderr.split() == report.split()
    Path("add.cu").write_text(source.replace("i <= n", "i < n"))
    assert nogpu("check", "add.cu").stdout == "1998\n"


def test_a_program_of_several_files_is_checked_with_no_false_alarm():
    done = nogpu("check", "--strict", *FILES, "--", "5", code=5)
    assert done.stdout == EXPECTED and "main.cu" not in done.stderr and "second.cu" not in done.stderr


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")
def test_clang_builds_the_same():
    assert nogpu("check", "-ccbin", "clang++", *FILES).stdout == EXPECTED


@pytest.mark.gpu
def test_a_gpu_prints_the_same():
    run("nvcc", "-std=c++17", "-arch=native", "--extended-lambda", *FILES)
    assert run("./a.out").stdout == EXPECTED


@pytest.mark.slow
def test_it_stands_in_for_nvcc_in_a_makefile():
    shutil.copytree(AS_WRITTEN, "my lab")
    Path("my lab/Makefile").write_text(
        "FLAGS = -ccbin gcc -O3 -m64 -std=c++14 -lineinfo -gencode arch=compute_75,code=sm_75 -arch=sm_75\n"
        "FLAGS += --use_fast_math -Xptxas -v -Xcompiler -Wall,-std=c++11 -I/usr/local/cuda/include\n"
        "app: main.o second.o host.o dlink.o\n\t$(NVCC) $(FLAGS) $^ -o $@ -L/nowhere -lcudart\n"
        "dlink.o: main.o second.o\n\t$(NVCC) $(FLAGS) -dlink $^ -o $@\n"
        "%.o: %.cu\n\t$(NVCC) $(FLAGS) -MMD -dc $< -o $@\n"
        "%.o: %.cpp\n\t$(NVCC) $(FLAGS) -c $<\n"
        "-include *.d\n"
    )
    make = ["make", "-C", "my lab", f"NVCC={nogpu_tool()} build"]
    run(*make)
    run("strip", "my lab/app")
    assert run("my lab/app").stdout == EXPECTED
    run(*make, "-q")
    run(*make, "-q", "-W", "helpers.cuh", code=1)


def test_a_stripped_program_still_knows_its_shared_arrays():
    Path("a.cu").write_text(
        "\ufeff__global__ void k(int n) { __shared__ int a[8], b[8]; int* p = a; p[n] = b[0] = 1; }\r\n"
        "int main(int count, char**) { k<<<1, 1>>>(6 + count); return cudaDeviceSynchronize(); }\r\n",
        encoding="utf-8",
        newline="",
    )
    nogpu("build", "--check", "a.cu")
    run("strip", "a.out")
    run("./a.out")
    assert "element 8 of shared a" in run("./a.out", "one more", code=1).stderr


def test_a_reference_parameter_must_lead_to_device_memory():
    Path("a.cu").write_text(
        "__global__ void k(int& n) { n = 7; }\n"
        "int main() { int* n; cudaMallocManaged(&n, 4); k<<<1, 1>>>(*n); cudaDeviceSynchronize();\n"
        '  printf("%d", *n); int own; k<<<1, 1>>>(own); }\n'
    )
    done = nogpu("check", "a.cu", code=1)
    assert done.stdout == "7" and "host memory" in done.stderr


def test_a_killed_program_leaves_no_files():
    Path("temporary").mkdir()
    Path("a.cpp").write_text('#include <cstdio>\nint main() { puts("up"); fflush(stdout); getchar(); }')
    environment = os.environ | {"TMPDIR": str(Path("temporary").resolve())}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([nogpu_tool(), "run", "a.cpp"], env=environment, **pipes) as program:
        assert program.stdout.readline() == b"up\n" and os.listdir("temporary")
        program.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 60
    while os.listdir("temporary") and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not os.listdir("temporary")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "name a command"),
        ("rnu a.cu", "there is no command 'rnu'"),
        ("run", "name the program's files"),
        ("run missing.cu", "missing.cu: No such file"),
        ("run .", ".: Is a directory"),
        ("run wide.cu", "wide.cu: it is saved as UTF-16"),
        ("run a.cu --size 3", "the program's own arguments go after --"),
        ("run a.cu --strict", "nogpu run has no option --strict"),
        ("check a.cu --watch 0", "--watch takes a number"),
        ("run a.cu -ccbin absent", "there is no C++ compiler absent"),
        ("build a.cu -o wide.cu", "wide.cu: -o would write over a source file"),
        ("build a.cu -ptx", "only nvcc"),
    ],
)
def test_bad_usage_names_the_cause(words, cause):
    Path("a.cu").write_text("int main() {}\n")
    Path("wide.cu").write_text("int main() {}\n", encoding="utf-16")
    assert cause in nogpu(*words.split(), code=2).stderr
