"""The course kit: the autograder unpacked and run as Gradescope runs it, the starter, and the notebook."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import types
import zipfile
from pathlib import Path

import pytest
import support

SEED = 918273645
REAL = {name: support.section(name) for name in support.SECTIONS}
CAPSTONE = (support.ROOT / "mlp_train.cu").read_text()


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    support.run("make", "-C", support.ROOT, "course", f"COURSE={folder}", f"SEED={SEED}")
    return folder


@pytest.fixture(scope="module")
def image(kit, tmp_path_factory):
    """/autograder as Gradescope builds it."""
    root = tmp_path_factory.mktemp("autograder")
    with zipfile.ZipFile(kit / "autograder.zip") as archive:
        archive.extractall(root / "source")
    shutil.copy(root / "source" / "run_autograder", root)
    (root / "run_autograder").chmod(0o755)
    support.run("bash", root / "source" / "setup.sh", env=bare_environment())

    # Gradescope's limits assume a machine to oneself, and tests share theirs.
    course = json.loads((root / "source" / "course.json").read_text())
    course.update(total_seconds=3600, compile_seconds=900, case_seconds=900)
    (root / "source" / "course.json").write_text(json.dumps(course))
    return root


def bare_environment():
    return {"PATH": os.environ["PATH"]}


def grade(image, files):
    for folder in ["submission", "results"]:
        shutil.rmtree(image / folder, ignore_errors=True)
        (image / folder).mkdir()
    for name, text in files.items():
        (image / "submission" / name).parent.mkdir(parents=True, exist_ok=True)
        (image / "submission" / name).write_text(text)
    done = support.run("./run_autograder", cwd=image, env=bare_environment(), timeout=3600)
    text = (image / "results" / "results.json").read_text()
    assert str(SEED) not in text
    return {**json.loads(text), "log": done.stdout}


def scores(results):
    assert all(test["status"] == ("passed" if test["score"] else "failed") for test in results["tests"])
    return [test["score"] for test in results["tests"]]


@pytest.fixture
def settings(image):
    """Changes course.json for one test."""
    path = image / "source" / "course.json"
    before = path.read_text()
    yield lambda **changes: path.write_text(json.dumps({**json.loads(before), **changes}))
    path.write_text(before)


MARKS = [{"rung": "2-coalesced", "points": 2}, {"rung": "6-split-k", "points": 3}, {"us": 500, "points": 4}]


def test_the_real_kernels_pass_every_case_and_earn_the_slower_marks(image, settings):
    settings(speed_marks=MARKS)
    results = grade(image, {"mlp_train.cu": CAPSTONE})
    assert scores(results) == [1] * 8 + [2, 0, 4]
    assert [test["number"] for test in results["tests"]] == [str(number) for number in range(1, 12)]
    (entry,) = results["leaderboard"]
    assert entry["order"] == "asc" and f"Estimated step: {entry['value']:.1f} us" in results["output"]
    assert "What would gain most" in results["output"]
    for test in results["tests"][:8]:
        assert f"case {test['number']} {test['name']}: passed" in results["log"]
    assert f"seed {SEED}" in results["log"]


def test_the_starter_gets_none(kit, image):
    results = grade(image, {"mlp_train.cu": (kit / "starter/mlp_train.cu").read_text()})
    assert scores(results) == [0] * 8
    for test in results["tests"]:
        assert re.match(r"\w+ \(mlp_train\.cu:\d+\)", test["output"])
        assert re.search("likely cause: (nothing is|these weights are never)", test["output"])


def test_a_half_finished_tree_earns_its_cases_and_only_its_kernels_count(image, settings):
    settings(cases=[{"number": n, "name": "case", "points": 2.5} for n in range(1, 7)], speed_marks=MARKS[2:])
    files = {f"work/src/kernels/{name}": REAL[name] for name in ["gemm.cuh", "bias.cuh", "relu.cuh"]}
    files["work/src/kernels/softmax.cuh"] = '#include "mine.cuh"\n'
    files["work/src/kernels/mine.cuh"] = REAL["softmax.cuh"]
    for name in [
        "src/kernels/interface.h",
        "src/cases/step.h",
        "mlp_train.cu",
        "Makefile",
        "old/copy/of/gemm.cuh",
    ]:
        files[f"work/{name}"] = "#error not the learner's to change\n"
    results = grade(image, files)
    assert scores(results) == [2.5, 2.5, 2.5, 0, 0, 0, 0]
    assert "only kernels that pass" in results["tests"][-1]["output"] and results["leaderboard"] == []
    assert "taken from the starter: column_sum.cuh, sgd.cuh" in results["output"]
    assert "columnSum (mlp_train.cu:" in results["tests"][3]["output"]


def test_only_the_kernels_of_a_submitted_file_count(image, settings):
    settings(cases=[{"number": 3, "name": "case", "points": 1}, {"number": 5, "name": "case", "points": 1}])
    wrong = CAPSTONE.replace("  velocity[i] = moved;\n", "").replace(
        "namespace capstone {", "#error not graded\n"
    )
    files = {"work/mlp_train.cu": wrong.replace("\n", "\r\n"), "softmax.cuh": REAL["softmax.cuh"]}
    results = grade(
        image, files | {"work/nogpu/cuda.h": "", "work/course/ladder/1-naive/sgd.cuh": REAL["sgd.cuh"]}
    )
    assert scores(results) == [1, 0]
    assert (
        "softmax.cuh, the sections bias, column_sum, gemm, relu, sgd of work/mlp_train.cu"
        in results["output"]
    )
    assert "velocity is never stored" in results["tests"][1]["output"]


def test_a_compile_error_is_the_result(image):
    results = grade(image, {**REAL, "relu.cuh": REAL["relu.cuh"].replace("threadIdx.x", "threadIndex.x")})
    assert scores(results) == [0] * 8
    assert re.search(r"relu\.cuh:\d+:\d+: error: .*threadIndex", results["output"])


def stuck_softmax():
    loop = "  for (volatile int i = 0; i == 0;) {}\n"
    return {
        **REAL,
        "softmax.cuh": REAL["softmax.cuh"].replace("  const int lane =", loop + "  const int lane ="),
    }


def test_a_hang_is_named(image, settings):
    settings(cases=[{"number": 3, "name": "case", "points": 1}], case_seconds=3)
    (test,) = grade(image, stuck_softmax())["tests"]
    assert test["score"] == 0
    assert re.match(r"softmaxCrossEntropy \(kernels/softmax\.cuh\).*timed out", test["output"])


def test_results_are_written_when_time_runs_out(image, settings):
    settings(cases=[{"number": 3, "name": "case", "points": 1}], total_seconds=5)
    results = grade(image, stuck_softmax())
    assert scores(results) == [0]
    assert "time ran out" in results["output"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"speed_marks": [{"rung": "tiled", "points": 1}]}', "no rung 'tiled'; the rungs are 1-naive"),
        ('{"speed_marks": [{"us": 50}]}', '"points"'),
        ('{"speed_marks": [{"us": "50", "points": 1}]}', "are numbers"),
        ("{", "line 1"),
    ],
)
def test_a_mistake_in_the_settings_is_found_when_the_kit_is_made(text, cause):
    Path("mine.json").write_text(text)
    done = support.run(
        sys.executable, support.ROOT / "course/make_course.py", "--settings=mine.json", "kit", code=1
    )
    assert done.stderr.startswith("mine.json: ") and cause in done.stderr and not Path("kit").exists()


@pytest.mark.slow
def test_a_class_is_graded_into_a_csv_file(device):
    ladder = support.ROOT / "course/ladder"
    shutil.copytree(ladder / "1-naive", "class/=slow, yet right/kernels")
    shutil.make_archive("class/fast", "zip", shutil.copytree(ladder / "6-split-k", "fast"))
    Path("class/damaged.zip").write_text("not a zip")
    # No score may hang on a measured time, so on a GPU the rung is timed for no points.
    by_time = [{"rung": "2-coalesced", "points": 0}, {"us": 1e9, "points": 2}]
    course = {
        "cases": [{"number": 3, "name": "loss", "points": 1}],
        "speed_marks": by_time if device == "gpu" else MARKS[:1],
        "total_seconds": 3600,
    }
    Path("course.json").write_text(json.dumps(course))
    where = [
        f"{name}={Path(path).resolve()}"
        for name, path in [("SUBMISSIONS", "class"), ("CSV", "g.csv"), ("SETTINGS", "course.json")]
    ]
    support.run("make", "-C", support.ROOT, "grade", *where, *(["GPU=1"] if device == "gpu" else []))
    with open("g.csv", newline="") as file:
        slow, damaged, fast = csv.DictReader(file)
    got = [(row["submission"], row["score"], row["max_score"]) for row in (slow, damaged, fast)]
    slow_score = "3" if device == "gpu" else "1"
    assert got == [("'=slow, yet right", slow_score, "3"), ("damaged", "0", "3"), ("fast", "3", "3")]
    assert device == "gpu" or float(fast["step_us"]) < float(slow["step_us"]) / 2
    assert "not a zip file" in damaged["notes"]
    assert ("Measured step" if device == "gpu" else "Estimated step") in fast["notes"]


def test_the_kit_holds_no_answer(kit):
    answers = ["tileA[y][i]", "(sum) - (logits(row, label) - top)", "velocity[i] = moved"]
    assert all(answer in "".join(REAL.values()) for answer in answers)
    answers.append("entry<kAt>(")  # of the ladder
    for name in ["starter.zip", "autograder.zip"]:
        with zipfile.ZipFile(kit / name) as archive:
            for member in archive.namelist():
                text = archive.read(member).decode(errors="replace")
                assert not any(answer in text for answer in answers), member
                assert (str(SEED) in text) == (member == "course.json")


def test_the_starter_keeps_comments_and_launches(kit):
    for name, real in REAL.items():
        starter = support.section(name, kit / "starter/mlp_train.cu")
        assert starter.count("// Write this.") == len(re.findall(r"^__(?:global|device)__", real, re.M))
        assert all(line in starter for line in real.splitlines() if line.startswith("//") or "<<<" in line)


def test_every_link_in_the_starter_leads_somewhere(kit):
    pages = list((kit / "starter").rglob("*.md"))
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())]
    assert links and not [link for page, link in links if not (page.parent / link).exists()]


@pytest.mark.parametrize("setting", ["NVCC=", "ARCH=sm_75", "ARCH=sm_90a"])
def test_the_starter_has_every_file_that_its_targets_need(kit, setting):
    shutil.copytree(kit / "starter", "starter")
    listed = support.run("make", "-s", "-C", "starter", "help").stdout
    targets = [line.split()[0] for line in listed.splitlines()]
    assert "check" in targets
    for target in ["mlp_train", *targets]:
        support.run("make", "--dry-run", "-C", "starter", target, setting)


def test_work_in_an_old_starter_is_not_overwritten(kit):
    shutil.copytree(kit / "starter", "course/starter")
    Path("course/starter/mlp_train.cu").write_text("mine")
    done = support.run(sys.executable, support.ROOT / "course/make_course.py", "course", code=1)
    assert "mlp_train.cu" in done.stderr
    assert Path("course/starter/mlp_train.cu").read_text() == "mine"


@pytest.mark.parametrize("way", ["git", "tarball"])
def test_the_notebook_fetches_builds_and_runs(way, monkeypatch, capsys):
    """On a tree whose `make` is instant: the real one is built by every other test."""
    tree = Path("release-1.0").resolve()
    tree.mkdir()
    (tree / "mlp_train.cu").write_text('#!/bin/sh\necho "ran with $*"\n')
    (tree / "Makefile").write_text("mlp_train: mlp_train.cu\n\tcp $< $@ && chmod +x $@\n")
    (cell,) = json.loads((support.ROOT / "course" / "mlp_train.ipynb").read_text())["cells"]
    code = "".join(cell["source"]).replace('arguments = ""', 'arguments = "--case 3"')
    if way == "git":
        for words in ["init", "add .", "-c user.name=a -c user.email=a@example.org commit -m first"]:
            subprocess.run(["git", *words.split()], cwd=tree, check=True, capture_output=True)
        code = code.replace('repository = ""', f'repository = "{tree.as_uri()}"')
    else:
        with tarfile.open("release.tar (1).gz", "w:gz") as archive:
            archive.add(tree, tree.name)
        files = types.SimpleNamespace(upload=lambda: {"release.tar (1).gz": b""})
        monkeypatch.setitem(sys.modules, "google", types.ModuleType("google"))
        monkeypatch.setitem(sys.modules, "google.colab", types.SimpleNamespace(files=files))
    exec(code, {})
    assert capsys.readouterr().out.endswith("ran with --case 3\n")
