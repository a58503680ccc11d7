"""Machines that are not like ours: no driver or an old one, another GPU, no NVTX, another language."""

import contextlib
import ctypes
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import support

# The runtime's answers on a T4, to a program that has no code for it, or with OLD_DRIVER only newer PTX.
ON_A_T4 = """
#include <cuda_runtime.h>
#include <cstring>
cudaError_t describe(cudaDeviceProp* card) {
  *card = {};
  std::strcpy(card->name, "Tesla T4");
  card->major = std::atoi(std::getenv("MAJOR"));
  card->minor = 5;
  return cudaSuccess;
}
#undef cudaGetDeviceProperties
#define cudaGetDeviceProperties(card, ordinal) describe(card)
#define cudaGetDeviceCount(count) (*(count) = 1, cudaSuccess)
#define cudaSetDevice(ordinal) cudaSuccess
#define cudaDriverGetVersion(version) (*(version) = 12000)
#define cudaFuncGetAttributes(code, kernel) (*(code) = {}, (void)kernel, \\
  std::getenv("OLD_DRIVER") ? cudaErrorUnsupportedPtxVersion : cudaErrorNoKernelImageForDevice)
#include "base/console.h"
#include "base/device/gpu.cu"
std::unique_ptr<mlp::Backend> mlp::openEmulator() { return {}; }
void mlp::countClusters(mlp::GpuInfo&) {}
int main() { mlp::printResult(mlp::Device().description()); }
"""


@pytest.fixture
def cuda_build():
    if b"libcuda.so" not in support.program().read_bytes():
        pytest.skip("this build has no CUDA: it needs nvcc")


def reason_for_the_cpu(**environment):
    """`auto` goes on without the GPU and `gpu` refuses, for the same reason."""
    options = {"env": os.environ | environment}
    notes = support.mlp_train("--case", "3", **options).stderr
    (reason,) = re.findall(r"\(using the CPU because (.*)\)", notes)
    assert reason in support.mlp_train("--case", "3", "--device", "gpu", code=3, **options).stderr
    return reason


def test_no_driver(cuda_build):
    with contextlib.suppress(OSError):
        ctypes.CDLL("libcuda.so.1")
        pytest.skip("this machine has a driver")
    assert reason_for_the_cpu() == "no NVIDIA driver is installed"


def test_a_driver_older_than_the_toolkit(cuda_build):
    old_driver = "int cuDriverGetVersion(int* version) { *version = 11020; return 0; }"
    support.run("g++", "-shared", "-fPIC", "-x", "c", "-", "-o", "libcuda.so.1", input=old_driver)
    reason = reason_for_the_cpu(LD_LIBRARY_PATH=str(Path.cwd()))
    assert re.match(r"the NVIDIA driver supports CUDA 11\.2, but this build needs CUDA 1\d; update", reason)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_build_for_another_gpu():
    Path("t4.cu").write_text(ON_A_T4)
    support.run("nvcc", "-std=c++17", "-arch=sm_90", "-I", support.ROOT, "t4.cu", "-o", "t4")
    wanted = "this build is for sm_90, but the Tesla T4 is sm_75; rebuild with: make ARCH=sm_75"
    assert f"using the CPU because {wanted}" in support.run("./t4", env={"MAJOR": "7"}).stdout
    assert "is sm_65, and mlp_train needs sm_75 or later" in support.run("./t4", env={"MAJOR": "6"}).stdout
    advice = "a driver for CUDA 12.0 cannot compile; update the driver, or rebuild with: make ARCH=sm_75"
    assert advice in support.run("./t4", env={"MAJOR": "7", "OLD_DRIVER": "1"}).stdout


def test_a_toolkit_without_nvtx_builds_without_ranges():
    source = (support.ROOT / "mlp_train.cu").read_text().replace("<nvtx3/", "<absent/")
    Path("program.cu").write_text(source)
    support.run(support.nogpu_tool(), "build", "-G", "-c", "program.cu")


@pytest.mark.skipif(not Path("/usr/share/i18n/locales/de_DE").exists(), reason="needs Debian's locales")
def test_a_german_locale_changes_no_line():
    support.run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", Path("de_DE").resolve())
    german = os.environ | {"LOCPATH": str(Path.cwd()), "LC_ALL": "de_DE"}
    assert support.run("locale", "decimal_point", env=german).stdout == ",\n"
    Path("data.csv").write_text("x,y\n" + "".join(f"{i / 8},{i * i / 16}\n" for i in range(40)))

    def outputs(environment):
        cases = support.mlp_train("--case", "1,3", "--verbose", env=environment)
        support.mlp_train("train", "--data", "data.csv", "--lr", "0.01", "--out", "model", env=environment)
        answers = support.mlp_train("predict", "--data", "data.csv", "--model", "model", env=environment)
        return cases.stdout, Path("model").read_bytes(), answers.stdout

    assert outputs(german) == outputs(os.environ | {"LC_ALL": "C"})


def test_a_kill_loses_no_line_of_a_log_file():
    """Case 6 takes seconds, so the kill comes long before the run would end and flush."""
    command = [support.program(), "--device", "cpu", "--case"]
    wanted = support.run(*command, "1,3", "--verbose").stdout.splitlines()[:-1]
    log = Path("log")
    with log.open("w") as file, subprocess.Popen([*command, "1,3,6,7"], stdout=file, stderr=file) as process:
        while wanted[-1] not in log.read_text():
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.05)
        process.kill()
    lines = log.read_text().splitlines()
    assert lines[: len(wanted)] == wanted and not lines[-1].endswith("all passed")
