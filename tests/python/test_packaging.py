"""The wheel, the sdist, the installed C library, the guide and the notebook."""

import ctypes
import os
import sys
import tarfile
from pathlib import Path

import pytest
from support import ROOT, built, run
from training_support import examples


def test_a_wheel_brings_the_package_the_command_and_its_data():
    run(sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", ".", ROOT)
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--ignore-installed", "--prefix", "site"]
    run(*pip, *Path().glob("*.whl"))
    assert run("site/bin/mlp_train", "--case", 1).stdout.endswith("all passed\n")
    (package,) = Path("site").resolve().rglob("py.typed")
    script = "import mlp_train as m; print(m.__file__, m.MLPClassifier().fit("
    script += "[[0], [1]], ['a', 'b']).predict([[1]]))"
    printed = run(
        sys.executable, "-c", script, env=os.environ | {"PYTHONPATH": str(package.parent.parent)}
    ).stdout
    assert printed == f"{package.parent}/__init__.py ['b']\n"


def test_the_sdist_has_all_that_make_needs():
    """toolchains.py builds it."""
    run(sys.executable, "-m", "build", "--no-isolation", "--sdist", "--outdir", ".", ROOT)
    with tarfile.open(*Path().glob("*.tar.gz")) as archive:
        held = {name.split("/", 1)[1] for name in archive.getnames()}
    needed = [
        path
        for name in (
            "base",
            "front",
            "nogpu",
            "trainer",
            "course/audits",
            "course/run",
            "make",
            "include",
            "data",
        )
        for path in (ROOT / name).rglob("*")
        if path.is_file()
    ]
    assert {
        "Makefile",
        "mlp_train.cu",
        "course/splice.awk",
        "tools/build_wheel.py",
        *(str(path.relative_to(ROOT)) for path in needed),
    } <= held
    assert not [name for name in held if name.endswith(".so")]


def test_the_c_example_builds_against_an_install():
    run("make", "-C", ROOT, "install", f"PREFIX={Path.cwd()}")
    flags = run(
        "pkg-config", "--cflags", "--libs", "mlp_train", env=os.environ | {"PKG_CONFIG_PATH": "lib/pkgconfig"}
    )
    run(
        "cc",
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-Werror",
        ROOT / "examples/xor.c",
        *flags.stdout.split(),
        "-o",
        "xor",
    )
    done = run("./xor", env={"LD_LIBRARY_PATH": "lib"})
    assert (done.stdout, done.stderr) == ("0 0: same\n0 1: different\n1 0: different\n1 1: same\n", "")
    exported = run(
        "nm", "--dynamic", "--defined-only", "--just-symbols", "lib/libmlp_train.so"
    ).stdout.split()
    assert all(f"{name}(" in Path("include/mlp_train.h").read_text() for name in exported)
    run("make", "-C", ROOT, "uninstall", f"PREFIX={Path.cwd()}")
    assert not list(Path("lib").rglob("*mlp_train*"))


def test_the_c_interface_refuses_what_it_cannot_take():
    library = ctypes.CDLL(built("build/libmlp_train.so"))
    library.mlp_message.restype = ctypes.c_char_p
    handle = ctypes.c_void_p()
    assert library.mlp_train(None, None, None, None) == 2 and b"NULL" in library.mlp_message()
    assert library.mlp_model_from_bytes(b"junk", ctypes.c_size_t(4), ctypes.byref(handle)) == 2
    assert library.mlp_settings_new(ctypes.byref(handle)) == 0
    assert library.mlp_settings_set(handle, b"epoch", b"3") == 2 and b"--epochs?" in library.mlp_message()
    assert (
        library.mlp_settings_set(handle, b"out", b"file") == 2 and b"not a setting" in library.mlp_message()
    )
    library.mlp_settings_free(handle)


def test_a_fit_takes_no_signal_and_ignores_the_locale():
    if not Path("/usr/share/i18n/locales/de_DE").exists():
        pytest.skip("needs Debian's locales")
    run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", Path("de_DE").resolve())
    script = """
import locale, mlp_train
locale.setlocale(locale.LC_NUMERIC, "de_DE")
def handlers():
    lines = [line.split() for line in open("/proc/self/status")]
    return [int(line[1], 16) % 2**31 for line in lines if line[0] in ("SigIgn:", "SigCgt:")]
before = handlers()
mlp_train.MLPRegressor(learning_rate_init=0.01).fit([[0.5], [1.5]], [1.5, 2.5]).save("m")
print(handlers() == before, mlp_train.load("m").report_["recipe"]["lr"], locale.str(0.5))
"""
    environment = os.environ | {"LOCPATH": str(Path.cwd()), "PYTHONPATH": str(ROOT / "python")}
    assert run(sys.executable, "-c", script, env=environment).stdout == "True 0.01 0,5\n"


def test_the_guide_runs():
    names = {}
    for script in examples(ROOT / "docs/python.md", "python"):
        exec(script, names)
    assert names["model"].score(names["x_test"], names["y_test"]) > 0.9 and Path("wine.onnx").exists()


def test_the_notebook_runs(monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    notebook = nbformat.read(ROOT / "examples/tables.ipynb", as_version=4)
    nbclient.execute(notebook)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("%|" in output.get("text", "") for output in outputs)  # the progress bar
    assert outputs[-1]["data"]["text/plain"] == "True"
