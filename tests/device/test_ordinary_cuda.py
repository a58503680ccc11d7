"""CUDA as NVIDIA's guide writes it compiles, and means on the emulator what it means on a GPU."""

import re
import shutil
from pathlib import Path

import pytest
from support import ROOT, SECTIONS, built, run, section
from training_support import examples


def with_relu(lines, *settings):
    """Builds as `make cases` does, with more lines at the top of relu.cuh."""
    Path("mine").mkdir(exist_ok=True)
    Path("mine/relu.cuh").write_text(lines + "\n" + section("relu.cuh"))
    return build(*settings)


def build(*settings):
    here = Path.cwd()
    harness = f"build/harness/{'cpu' if 'NVCC=' in settings else 'cuda'}.o"
    built(harness)
    where = [f"KERNELS={here}/mine", f"LINKED={here}", here / "cases/mlp_train"]
    return run("make", "-s", "-C", ROOT, "-o", harness, *settings, *where, code=None)


def test_what_the_emulator_lacks_is_named():
    done = with_relu("#include <cub/cub.cuh>\ncub::Sum sum;", "NVCC=")
    assert done.returncode != 0 and "relu.cuh:2: error: nogpu does not emulate CUB" in done.stderr


def test_a_verdict_names_the_folder_that_the_file_came_from():
    Path("mine").mkdir()
    Path("mine/bias.cuh").write_text("void addBias(Matrix<float>, const float*) {}")
    assert build("NVCC=").returncode == 0
    printed = run("cases/mlp_train", "--data", ROOT / "data", "--case=2", code=1).stderr
    assert f"addBias ({Path.cwd()}/mine/bias.cuh)" in printed, printed


@pytest.mark.parametrize("line", ["LAUNCH(k, 1, 1, x);", "*x = exact::mul(*x, *x);", "*x = sumBlock(3);"])
def test_the_trainers_dialect_is_refused_with_the_way_on(line):
    done = with_relu(f"__global__ void k(float*) {{}}\nvoid f(float* x) {{ {line} }}", "NVCC=")
    assert done.returncode != 0 and "relu.cuh:2: this is not CUDA; CHANGELOG.md" in done.stderr


def test_the_changelogs_command_rewrites_that_dialect():
    """The trainer's own kernels are written in it."""
    Path("mine").mkdir()
    source = (ROOT / "trainer/engines/textbook/kernels.cuh").read_text().replace("segmentLength", "sumBlock")
    source = source.replace("flooredExp", "exp")  # the release had none
    source = "constexpr int wholeDepth = 128;\n" + re.sub(r",\s+(int )?wholeDepth", "", source)  # nor this
    for file in SECTIONS:
        Path("mine", file).touch()
    Path("mine/gemm.cuh").write_text(source[: source.rindex("template <class T>")])
    run("sh", "-ec", examples(ROOT / "CHANGELOG.md", "sh")[0], cwd="mine")
    done = build("NVCC=")
    assert done.returncode == 0, done.stderr
    run("cases/mlp_train", "--data", ROOT / "data", "--case=1,3")


def test_errors_name_the_learners_own_file_and_line():
    Path("mine").mkdir()
    header = "\ufeff#pragma once\r\n/* k<<<1, 1>>>();\r\n*/\r\n__global__ void k(int) { firstTypo; }\r\n"
    Path("mine/my helpers.h").write_text(header, encoding="utf-8", newline="")
    lines = """#include "my helpers.h"
        #include "./my helpers.h"
        void f() {
        #pragma unroll
          for (int i = 0; i < 2; ++i) k<<<1,
            1>>>(secondTypo);
        }"""
    errors = re.findall(r"mine/([\w. ]+):(\d+):\d+: error: \W+(\w+)", with_relu(lines, "NVCC=").stderr)
    assert errors == [("my helpers.h", "4", "firstTypo"), ("relu.cuh", "6", "secondTypo")]


@pytest.mark.parametrize("compiler", ["g++", "clang++", "nvcc"])
def test_a_learners_usual_lines_compile(compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    headers = (
        "cuda.h cuda_runtime.h cuda_fp16.h device_launch_parameters.h cmath math.h cfloat float.h cstdio"
    )
    lines = "".join(f"#include <{name}>\n" for name in headers.split()) + '#include "interface.h"\n'
    lines += """
        __device__ float total;
        __global__ void usual(const float* __restrict__ x, float4* y) {
          __shared__ __align__(16) float a[8], b[8];
          static __shared__ float c[2][2];
          a[0] = b[0] = c[0][0] = rsqrtf(fabsf(*x)) + tanh(*x) + min(1, 2) + FLT_MAX * __saturatef(*x);
          y[0] = {a[0], b[0], c[0][0], __half2float(__float2half(*x) * __half(2.0F))};
          atomicAdd(&total, float(isnan(*x)) + __popc(__activemask()));
        }
        void launchUsual(float* x, float4* y) {
          cudaMemcpy(x, y, 4, cudaMemcpyDeviceToDevice);
          usual<<<1, 1>>>(x, y);
          const cudaError_t error = cudaGetLastError();
          if (error != cudaSuccess) puts(cudaGetErrorString(error));
        }"""
    settings = ["NVCC=nvcc", "ARCH=sm_75"] if compiler == "nvcc" else ["NVCC=", f"CXX={compiler}"]
    done = with_relu(lines, "WERROR=1", *settings)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("compiler", ["g++", "clang++", "nvcc", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_groups_copies_and_tensor_cores_give_what_the_guide_says(compiler):
    """drivers/ordinary/ checks each result itself, in the first call of gemm, and prints what is wrong."""
    if compiler != "gpu" and not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    shutil.copytree(ROOT / "tests/drivers/ordinary", "mine")
    Path("mine/shipped.cuh").write_text(section("gemm.cuh"))
    settings = {"gpu": [], "nvcc": ["NVCC=nvcc", "ARCH=sm_80"]}.get(compiler, ["NVCC=", f"CXX={compiler}"])
    done = build("WERROR=1", *settings)
    assert done.returncode == 0, done.stderr
    device = "gpu" if compiler == "gpu" else "cpu"
    printed = run("cases/mlp_train", "--data", ROOT / "data", "--case=1", "--device", device).stderr
    assert "checked 27 results of 128 threads, 0 wrong" in printed, printed
