"""nogpu refuses what nvcc does, and what it does not emulate, at the author's line."""

import os
import shutil
from pathlib import Path

import pytest
from not_cuda import NOT_CUDA
from support import nogpu_tool, run

OUT_OF_SCOPE = {
    "cuBLAS": "#include <cublas_v2.h>\nvoid f() { cublasHandle_t h; cublasCreate(&h); }",
    "Thrust": "#include <thrust/device_vector.h>\nthrust::device_vector<int> v;",
    "textures": "\n__global__ void k(cudaTextureObject_t t, float* x) { *x = tex2D<float>(t, 0, 0); }",
    "graphs": "\nvoid f() { cudaGraph_t g; }",
    "inline PTX": '\n__global__ void k(int* x) { asm volatile("mov.u32 %0, %%laneid;" : "=r"(*x)); }',
    "dynamic parallelism": "__global__ void j() {}\n__global__ void k() { j<<<1, 1>>>(); }",
}


def refusal(source, *options):
    Path("my lab.cu").write_text(source + "\n")
    done = run(nogpu_tool(), "build", "-c", *options, "my lab.cu", code=1)
    assert f"my lab.cu:{source.count(chr(10)) + 1}:" in done.stderr and not Path("my lab.o").exists()
    return done.stderr


@pytest.mark.parametrize("name", NOT_CUDA)
def test_what_nvcc_refuses_is_refused(name):
    """`make test-toolchains` shows that nvcc does refuse each."""
    source, cause = NOT_CUDA[name]
    assert cause in refusal(source)


@pytest.mark.parametrize("feature", OUT_OF_SCOPE)
def test_what_is_not_emulated_is_named_in_one_line(feature):
    (line,) = refusal(OUT_OF_SCOPE[feature]).splitlines()
    assert f"nogpu does not emulate {feature}" in line


def test_a_store_to_constant_memory_is_refused():
    """nvcc only warns that it cannot work."""
    assert "c, which is __constant__" in refusal("__constant__ int c[2];\n__global__ void k() { c[1] = 1; }")


def test_a_macro_in_pragma_unroll_is_refused():
    Path("a.cu").write_text(
        "#define N 4\n__global__ void k(int* x) {\n#pragma unroll N\nwhile (*x) ++x;\n}\n"
    )
    assert "a.cu:3: error: #pragma unroll expands no macro" in run(nogpu_tool(), "run", "a.cu", code=1).stderr


def test_no_kernel_can_hide_from_the_checks():
    assert "would hide" in refusal("\n__attribute__((no_sanitize_thread)) __global__ void k() {}", "--check")


def test_relaxed_constexpr_allows_what_it_does_under_nvcc():
    Path("a.cu").write_text(NOT_CUDA["std::max"][0])
    run(nogpu_tool(), "build", "-c", "--expt-relaxed-constexpr", "a.cu")
    assert Path("a.o").exists()


def test_what_only_nvcc_finds_is_a_warning():
    Path("nvcc").write_text("#!/bin/sh\necho 'a.cu(1): error: something subtle' >&2; exit 1\n")
    Path("nvcc").chmod(0o755)
    Path("a.cu").write_text("int main() {}\n")
    done = run(nogpu_tool(), "check", "a.cu", env=os.environ | {"NVCC": "./nvcc"})
    assert done.stderr.startswith("a.cu:1: warning: nvcc would refuse this: something subtle\n")


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_nvcc_is_asked_about_the_hosts_pass_too():
    Path("a.cu").write_text(
        "#ifndef __CUDA_ARCH__\n__global__ void k(int x, ...) {}\n#endif\nint main() {}\n"
    )
    done = run(nogpu_tool(), "check", "a.cu", env=os.environ | {"NVCC": "nvcc"})
    assert done.stderr.startswith("a.cu:2: warning: nvcc would refuse this: ")
