"""`make test-toolchains`: each compiler builds with no warning, prints the same, and trains the same bytes.

It is too slow for `make test`. A missing tool fails, naming its package. CUDA toolkits that are not
installed, and zlib for aarch64, are fetched from conda-forge with micromamba, and kept in $TOOLCHAINS.
"""

import functools
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import support
from not_cuda import NOT_CUDA

EXPECTED = (support.ROOT / "tests/expected_stdout.txt").read_text()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TOOLCHAINS = Path(os.environ.get("TOOLCHAINS") or CACHE / "mlp_train").resolve()
CUDA_VERSIONS = ["12.9", "13.0"]
OLDER_CUDA = [("12.0", 12), ("12.4", 12), ("12.4", 13), ("12.6", 12), ("12.6", 13)]  # 12.0 takes no g++ 13
CONTRACTING = "-march=native -ffp-contract=fast"
HOURS = 3 * 3600
# Zig's driver does not know .ii files or -Og, and at the usual flag it would build its own ThreadSanitizer.
# Unlike clang's, it also turns 512-bit vectors off, even for a function that asks for AVX-512.
ZIG_AS_CLANG = """#!/bin/bash
[[ "$*" = *translated.ii* ]] && set -- -x c++ "$@"
set -- "${{@/#-fsanitize=thread/-Wp,-fsanitize=thread}}"
set -- "${{@/#-Og/-O1}}"
[ {processor} = x86_64 ] && set -- -mcpu=baseline+evex512 "$@"
[[ " $* " =~ " "(-c|-E|-S|c..-header|-dumpmachine|--version)" " ]] || set -- "${{0%/*}}/cpu_model.o" "$@"
exec "{zig}" c++ -target {processor}-macos -fno-sanitize=undefined "$@"
"""

# Between them these reach every activation, loss, optimiser, schedule and precision.
RECIPES = [
    "--recipe capstone --epochs 1",
    "--data table.csv --target class --epochs 3 --hidden 33-17 --activation gelu --dropout 0.2",
    "--data table.csv --target class --epochs 3 --activation tanh --loss brier --lr 0.1 --clip-norm 0.1",
    "--data table.csv --target value --epochs 3 --activation sigmoid --weight-decay 0.01 --precision f64",
    "--data table.csv --target class --epochs 1 --hidden 20 --engine fused",
    "--data table.csv --target class --epochs 1 --hidden 20 --engine unfused --label-smoothing 0.1",
]


def need(program, package):
    assert shutil.which(program), f"{program} is missing: install {package}"
    return program


def from_conda(name, *packages):
    prefix = TOOLCHAINS / name
    with support.taking_turns(f"conda-{name}"):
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


def make(folder, *words):
    """ptxas and the linker can warn without failing, so nothing at all may be said."""
    done = support.run("make", "-s", "-C", folder, "WERROR=1", "OPTIMIZE=-O3", *words, timeout=HOURS)
    assert "warning" not in done.stderr.lower(), done.stderr


def build(name, *settings):
    target = f"build/toolchains/{name}"
    support.built("single")  # or two tests would write it at once
    with support.taking_turns(target):
        try:
            make(support.ROOT, target, *settings)
        except AssertionError:
            (support.ROOT / target).unlink(missing_ok=True)  # or the next run would see no warning
            raise
    return support.ROOT / target


def plain_build():
    return build("g++", "NVCC=", f"CXX={need('g++', 'g++')}", "CXXFLAGS=")


def trained(*command):
    """The model file of each recipe."""
    rng = np.random.default_rng(8)
    x = rng.normal(3, 2, (300, 7))
    table = np.column_stack([x, x[:, :3].argmax(1), x @ rng.normal(size=7)])
    models = {}
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/table.csv", table, "%.6g", ",", header="a,b,c,d,e,f,g,class,value", comments="")
        for recipe in RECIPES:
            flags = ["--device", "cpu", *recipe.split(), "--out", "model.safetensors"]
            support.run(*command, "train", *flags, cwd=folder, timeout=HOURS)
            models[recipe] = Path(folder, "model.safetensors").read_bytes()
    return models


@functools.cache
def wanted_models():
    return trained(support.program() if "MLP_TRAIN" in os.environ else plain_build())


def check_models(*command):
    got = trained(*command)
    assert [recipe for recipe, wanted in wanted_models().items() if got[recipe] != wanted] == []


def check_cases(*command):
    done = support.run(*command, "--device", "cpu", "--timeout", HOURS, cwd="/", timeout=HOURS)
    assert done.stdout == EXPECTED


@pytest.mark.parametrize("check", [check_cases, check_models], ids=["cases", "models"])
def test_aarch64(check):
    zlib = from_conda("aarch64", "--platform", "linux-aarch64", "zlib")
    compiler = need("aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu")
    libraries = f"LDLIBS=-static -L{zlib}/lib -lz"
    program = build(
        "aarch64", "NVCC=", f"CXX={compiler}", "NOGPU_CXX=g++", f"CXXFLAGS=-I{zlib}/include", libraries
    )
    check(need("qemu-aarch64", "qemu-user"), "-cpu", "cortex-a72", program)


@pytest.mark.parametrize("version", CUDA_VERSIONS)
def test_cuda_program(version):
    program = build(f"cuda-{version}", f"NVCC={nvcc(version)}", "ARCH=sm_75,sm_80")
    check_cases(program)
    check_models(program)


@pytest.mark.parametrize("version", CUDA_VERSIONS)
@pytest.mark.parametrize("architecture", ["sm_86", "sm_89", "sm_90", "sm_120"])
def test_cuda_kernels(architecture, version):
    """The host's code is the same for every architecture, so the rest need only their device code."""
    fatbin = build(f"cuda-{version}-{architecture}.fatbin", f"NVCC={nvcc(version)}", f"ARCH={architecture}")
    assert b"__cuda_syscall" not in fatbin.read_bytes()  # such a call has the driver reserve gigabytes


@pytest.mark.parametrize("way", ["make", "single"])
@pytest.mark.parametrize(("version", "gxx"), OLDER_CUDA)
def test_older_cuda_in_a_conda_environment(version, gxx, way):
    """The environment has the only zlib that its compiler sees, and names it in CPPFLAGS and LDFLAGS."""
    packaged = min(gxx, 13 if version == "12.6" else 12)  # the newest g++ that conda pairs with this nvcc
    cuda = from_conda(
        f"cuda-{version}-gxx-{packaged}", f"cuda-nvcc={version}", f"gxx_linux-64={packaged}", "zlib"
    )
    prefix = cuda if gxx == packaged else from_conda(f"gxx-{gxx}", f"gxx_linux-64={gxx}", "zlib")
    support.run("tar", "xzf", support.release(), "--strip-components=1")
    script = {
        "make": "make -s WERROR=1 ARCH=sm_75,sm_90",
        "single": "nvcc -std=c++17 -O3 -gencode=arch=compute_90a,code=sm_90a mlp_train_single.cu -o mlp_train"
        ' -lz -I"$CONDA_PREFIX/include" -L"$CONDA_PREFIX/lib"',
    }[way]
    script = f'export PATH="{cuda}/bin:$PATH" NVCC_PREPEND_FLAGS="-ccbin=$CXX"; {script}'
    done = support.run("micromamba", "run", "--prefix", prefix, "sh", "-c", script, timeout=HOURS)
    assert "warning" not in done.stderr.lower(), done.stderr
    check_cases(Path("mlp_train").resolve())
    check_models(Path("mlp_train").resolve())


def test_gcc():
    check_cases(plain_build())
    check_models(plain_build())


@pytest.mark.parametrize("name", NOT_CUDA)
def test_nvcc_refuses_what_nogpu_does(name):
    Path("a.cu").write_text(NOT_CUDA[name][0] + "\n")
    assert "a.cu(" in support.run(nvcc("13.0"), "-c", "a.cu", code=None).stderr and not Path("a.o").exists()


@pytest.mark.parametrize("processor", ["aarch64", "x86_64"])
def test_everything_links_for_macos(processor, monkeypatch):
    """Zig's clang comes with the headers of macOS, and a linker for it. The result is not run."""
    zig = from_conda("zig", "zig=0.13") / "bin/zig"
    platform = {"aarch64": "osx-arm64", "x86_64": "osx-64"}[processor]
    monkeypatch.setenv("CONDA_OVERRIDE_OSX", "11.0")
    monkeypatch.setenv("ZIG_LOCAL_CACHE_DIR", os.getcwd())  # a cached header names the folder of its build
    libraries = from_conda(platform, "--platform", platform, "zlib", "libiconv")
    support.run("tar", "xzf", support.release(), "--strip-components=1")
    compiler = Path("cross-c++").resolve()
    compiler.write_text(ZIG_AS_CLANG.format(zig=zig, processor=processor))
    compiler.chmod(0o755)
    settings = ["NVCC=", f"CXX={compiler}", "NOGPU_CXX=g++", f"AR={zig} ar"]
    # __builtin_cpu_supports reads this variable, which Apple's runtime library has and Zig's lacks.
    support.run(compiler, "-c", "-x", "c", "-", "-o", "cpu_model.o", input="unsigned __cpu_model[4] = {0};")
    settings += [f"CPPFLAGS=-I{libraries}/include", f"LDFLAGS=-L{libraries}/lib"]
    make(".", *settings, "mlp_train", "library", "nogpu-tool")
    support.run(compiler, "-std=c++17", "-I.", "nogpu/tool/main.cpp", "-o", "nogpu-for-macos", timeout=HOURS)
    sources = sorted(Path("tests/programs/as_written").glob("*.c*[up]"))
    support.run("build/bin/nogpu", "build", "--check", "-ccbin", compiler, *sources, timeout=HOURS)
    for program in ("mlp_train", "build/libmlp_train.so", "nogpu-for-macos", "a.out"):
        assert Path(program).read_bytes()[:4] == bytes.fromhex("cffaedfe"), program  # Mach-O


def test_clang_with_the_library_of_macos():
    """Debian has it as libc++-dev and libc++abi-dev."""
    program = build("clang-libc++", "NVCC=", f"CXX={need('clang++', 'clang')}", "CXXFLAGS=-stdlib=libc++")
    check_cases(program)
    check_models(program)


@pytest.mark.parametrize(("origin", "compiler"), [("tarball", "g++"), ("clone", "clang++")])
def test_installed_from_a_fresh_source(origin, compiler):
    """These builds also leave the compiler free to fuse any multiply and add, which must change no bit."""
    if origin == "clone" and (support.ROOT / ".git").exists():
        support.run("git", "clone", support.ROOT.as_uri(), "source")
    else:  # a release has nothing to clone
        os.mkdir("source")
        support.run("tar", "xzf", support.release(), "-C", "source", "--strip-components=1")
    settings = ["NVCC=", f"CXX={need(compiler, compiler)}", f"CXXFLAGS={CONTRACTING}"]
    make("source", "install", f"PREFIX={Path.cwd()}", *settings)
    shutil.rmtree("source")
    check_cases(Path("bin/mlp_train").resolve())
    check_models(Path("bin/mlp_train").resolve())


@pytest.mark.parametrize("origin", ["sdist", "git"])
def test_pip_installs_it(origin):
    """The sdist is built with no CUDA, and the clone with whatever is there."""
    support.run(sys.executable, "-m", "venv", "venv")
    source = f"git+{support.ROOT.as_uri()}"
    if origin == "sdist":
        support.run("venv/bin/pip", "install", "build")
        support.run("venv/bin/python", "-m", "build", "--sdist", "--outdir", ".", support.ROOT)
        (source,) = Path().glob("*.tar.gz")
    environment = os.environ | ({"NVCC": ""} if origin == "sdist" else {})
    support.run("venv/bin/pip", "install", source, env=environment, timeout=HOURS)
    check_installed()


def test_the_wheel_is_for_other_machines():
    need("micromamba", "micromamba")
    support.run("make", "-C", support.ROOT, "wheel", timeout=HOURS)
    (wheel,) = (support.ROOT / "build/wheel").iterdir()
    assert "manylinux_2_28" in wheel.name
    support.run(sys.executable, "-m", "venv", "venv")
    support.run("venv/bin/pip", "install", wheel, timeout=HOURS)
    check_installed()
    check_models(Path("venv/bin/mlp_train").resolve())
    assert "PATH" not in support.run("readelf", "-d", *Path("venv").rglob("libmlp_train.so")).stdout


def check_installed():
    check_cases(Path("venv/bin/mlp_train").resolve())
    script = (
        "from mlp_train import MLPClassifier; print(MLPClassifier().fit([[0], [1]], [4, 7]).predict([[1]]))"
    )
    assert support.run("venv/bin/python", "-c", script).stdout == "[7]\n"
