"""The eight cases as a grader meets them: two streams, the flags, the result files and the exit codes."""

import gzip
import json
import re
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest
import support
from safetensors.numpy import load_file

EXPECTED = (support.ROOT / "tests" / "expected_stdout.txt").read_text()
OPENING = EXPECTED.splitlines()[:3]
NAMES = re.findall(r"^case \d ([\w-]+):", EXPECTED, re.M)
IMAGES = "train-images-idx3-ubyte.gz"

# The lines of the classic program, which graders match. <E3> is %.3e, <F3> is %.3f and <N> is %d.
CLASSIC = r"""case 1 onebatch-forward: worst \|got-ref\|/allowance <F3> at <N>, error <E3>, allowance <E3>
 tolerance \|got-ref\| <= 3\.228e-05 \+ 2\.670e-05\*\|ref\| \(depth 784, max \|ref\| 1\.209e\+00\)
case 2 batch-forward: worst \|got-ref\|/allowance <F3> at <N>, error <E3>, allowance <E3>
 tolerance \|got-ref\| <= 5\.616e-05 \+ 2\.670e-05\*\|ref\| \(depth 784, max \|ref\| 2\.103e\+00\)
case 3 loss-extreme: gpu 1\.609438, float64 1\.609438, relative <E3>, tolerance 1\.206e-05
 dW1\[2317\]: gpu <E6> float64 3\.027191e-03 finite diff 3\.027191e-03
 db1\[138\]: gpu <E6> float64 1\.536234e-03 finite diff 1\.536234e-03
 dW2\[2298\]: gpu <E6> float64 -1\.733685e-02 finite diff -1\.733685e-02
 db2\[4\]: gpu <E6> float64 6\.398766e-03 finite diff 6\.398766e-03
case 4 grad-check: 200 coordinates, float64 vs finite difference <E3> \(tol 1\.000e-04\), \
gpu vs float64 <E3> \(tol 1\.511e-04\)
case 5 step: worst \|got-ref\|/allowance <F3> at <N>, error <E3>, allowance <E3>
 tolerance \|got-ref\| <= 1\.0e-06 \+ 1\.0e-05\*\|ref\|
case 6 overfit-32: loss after 200 steps 0\.000210, gate 0\.010
launches per step: fused 10, naive 16"""
CLASSIC_ON_GPU = r"""GPU: .+ \(compute capability <N>\.<N>\), <N> SMs
case 7 train: <TIMES>
 per step <F4> ms over 47 steps per epoch
case 8 perf-unfused: <TIMES>
 per step <F4> ms over 47 steps per epoch
naive / fused epoch time: <F3> \(naive <F3> ms over fused <F3> ms\)"""
TIMES = r"19 timed epochs, mean <F3> ms \(min <F3>, max <F3>\), test accuracy <F2> percent"


def assert_has_lines(text, templates):
    """Each template matches a whole line, in order."""
    lines = iter(text.splitlines())
    for template in templates.replace("\\\n", "").replace("<TIMES>", TIMES).splitlines():
        pattern = re.sub(r"<E(\d)>", r"-?\\d\\.\\d{\1}e[-+]\\d\\d", template)
        pattern = re.sub(r"<F(\d)>", r"\\d+\\.\\d{\1}", pattern).replace("<N>", r"\d+")
        assert any(re.fullmatch(pattern, line) for line in lines), f"{template}\nis not in\n{text}"


def crc_of_the_trained_capstone():
    support.mlp_train("train", "--recipe", "capstone", "--device", "cpu", "--out", "model.safetensors")
    model = load_file("model.safetensors")
    return zlib.crc32(
        b"".join(model[name].T.tobytes() for name in ["0.weight", "0.bias", "2.weight", "2.bias"])
    )


def test_the_default_run(device):
    done = support.mlp_train("--device", device, "--json", "run.json", "--gradescope", "results.json")
    assert done.stdout == EXPECTED
    assert_has_lines(done.stderr, CLASSIC)

    run = json.loads(Path("run.json").read_text())
    assert (run["passed"], run["seed"], run["dataset"]) == (True, 20260829, "Fashion-MNIST")
    assert [(case["name"], case["status"]) for case in run["cases"]] == [(name, "passed") for name in NAMES]
    assert all(case["measurements"] for case in run["cases"])
    trained, compared = (case["measurements"] for case in run["cases"][6:])
    assert trained["fused_redone"]["steps"] == 47
    if device == "gpu":
        assert_has_lines(done.stderr, CLASSIC_ON_GPU)
        assert len(trained["fused"]["epoch_ms"]) == 19
        tuned = re.search(r"^tuned engine (\w+): 4 timed whole runs", done.stderr, re.M).group(1)
        assert tuned == "resident" or "the resident engine cannot run here" in done.stderr
        assert compared[tuned]["weights_crc32"] == crc_of_the_trained_capstone()
    else:
        assert "the free-running epochs are left out" in done.stderr
        assert "epoch time" not in done.stderr and "timed epochs" not in done.stderr

    tests = json.loads(Path("results.json").read_text())["tests"]
    for number, (test, name) in enumerate(zip(tests, NAMES, strict=True), 1):
        assert f"case {number} {name}" in test.pop("output") or number >= 7
        assert test == {"number": str(number), "name": name, "score": 1, "max_score": 1, "status": "passed"}


def test_chosen_cases_run_in_order_and_once():
    done = support.mlp_train("--case", "loss-extreme,1", "--case=3")
    verdicts = ["case 1 onebatch-forward: passed", "case 3 loss-extreme: passed"]
    assert done.stdout.splitlines() == [*OPENING, *verdicts, "2 of 8 cases run, all passed"]


def test_verbose_moves_the_measurements_to_stdout():
    quiet = support.mlp_train("--device", "cpu", "--case", "1,3")
    verbose = support.mlp_train("--device", "cpu", "--case", "1,3", "--verbose")
    merged = subprocess.check_output(
        [support.program(), "--device", "cpu", "--case", "1,3"], stderr=subprocess.STDOUT, text=True
    )
    assert verbose.stderr == ""
    assert verbose.stdout == merged
    assert sorted(verbose.stdout.splitlines()) == sorted((quiet.stdout + quiet.stderr).splitlines())


def test_a_seed_changes_the_first_line_and_the_reference():
    lines = support.mlp_train("--device", "cpu", "--case", "8", "--seed", 2**64 - 1).stdout.splitlines()
    assert lines[:3] == [OPENING[0].replace("20260829", str(2**64 - 1)), *OPENING[1:]]
    assert re.fullmatch(r"float64 CPU reference: test accuracy (?!83\.18)8\d\.\d\d percent", lines[3])
    assert lines[4:] == ["case 8 perf-unfused: passed", "1 of 8 cases run, all passed"]


def test_the_full_files_give_the_same_rows(full_fashion_mnist):
    full = support.mlp_train("--device", "cpu", "--case", "1", "--verbose", "--data", full_fashion_mnist)
    assert full.stdout == support.mlp_train("--device", "cpu", "--case", "1", "--verbose").stdout


@pytest.fixture
def data():
    return Path(shutil.copytree(support.ROOT / "data", "data"))


def test_other_images_are_not_called_fashion_mnist(data):
    pixels = bytearray(gzip.decompress((data / IMAGES).read_bytes()))
    pixels[1000] ^= 1
    (data / IMAGES).write_bytes(pixels)
    assert "Fashion" not in support.mlp_train("--case", "3", "--data", data).stdout


@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda path: path.write_bytes(path.read_bytes()[:100000]),
        lambda path: path.write_text("<html>"),
    ],
    ids=["missing", "truncated", "web page"],
)
def test_bad_data_is_named_before_any_case(data, damage):
    damage(data / IMAGES)
    done = support.mlp_train("--data", data, code=2)
    assert done.stdout == ""
    assert IMAGES in done.stderr


@pytest.mark.parametrize(
    "words, complaint",
    [
        (["--case", "9"], "no case '9'"),
        (["--case", "0"], "no case '0'"),
        (["--case", "1,"], "no case ''"),
        (["--case", "gradcheck"], "grad-check"),
        (["--timeout", "0"], "--timeout"),
        (["--engine", "simd"], "--profile"),
        (["--profile", "--case", "1"], "runs no case"),
        (["--json", "absent/run.json"], "absent"),
        (["--gradescope", "absent/results.json"], "absent"),
    ],
)
def test_bad_usage_is_refused_before_any_case(words, complaint):
    done = support.mlp_train(*words, code=2)
    assert done.stdout == ""
    assert complaint in done.stderr


def test_a_gpu_that_is_not_there_exits_3():
    done = support.mlp_train("--device", "gpu:99", code=3)
    assert done.stdout == ""
    assert "cannot use a GPU" in done.stderr


def test_profile_runs_no_case(device):
    engine = ["--engine", "simd"] if device == "cpu" else []
    done = support.mlp_train("--profile", "--device", device, *engine)
    assert done.stdout == f"profile-only: captured one {'simd' if engine else 'fused'} epoch after warm-up\n"


def test_results_never_replace_the_data(data):
    done = support.mlp_train("--data", data, "--json", data / IMAGES, code=2)
    assert (
        IMAGES in done.stderr
        and (data / IMAGES).read_bytes() == (support.ROOT / "data" / IMAGES).read_bytes()
    )
