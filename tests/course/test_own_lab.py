"""A teacher's own lab, as docs/labs.md prints it: its kit, its autograder and a class's grades."""

import csv
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from autograder.grade import MAKE
from gradescope import BARE_ENVIRONMENT, Image, make_course, scores
from support import ROOT, run

GUIDE = (ROOT / "docs/labs.md").read_text()
SOURCE, SETTINGS = (re.search(rf"```{kind}\n(.*?)```", GUIDE, re.S)[1] for kind in ["cpp", "json"])
BODY = "  if (i < n) out[i] = in[n - 1 - i];\n"
LAUNCH = "reverseKernel<<<(n + 255) / 256, 256>>>(in, out, n);"
ONE_BLOCK = SOURCE.replace(BODY, "  for (int j = i; j < n; j += 256) out[j] = in[n - 1 - j];\n").replace(
    "(n + 255) / 256", "1"
)


def write_lab(folder, source=SOURCE, settings=SETTINGS):
    folder.mkdir()
    (folder / "reverse.cu").write_text(source)
    (folder / "course.json").write_text(settings)
    return folder.resolve()


def graded(lab, *settings):
    where = [f"LAB={lab}", f"SUBMISSIONS={Path.cwd()}/class", f"CSV={Path.cwd()}/grades.csv"]
    run("make", "-C", ROOT, "grade", *where, *settings)
    with open("grades.csv", newline="") as file:
        return {row["submission"]: row for row in csv.DictReader(file)}


@pytest.mark.slow
def test_the_guides_lab_gives_a_starter_and_an_autograder(tmp_path):
    kit = make_course(tmp_path / "kit", f"LAB={write_lab(Path('my lab'))}")
    image = Image(kit, tmp_path / "autograder")
    results = image.grade({"reverse (1).cu": SOURCE})
    assert scores(results) == [1, 1, 1, 2] and results["leaderboard"][0]["name"] == "Time (us)"

    unguarded = SOURCE.replace("if (i < n) out", "out")
    results = image.grade({"reverse.cu": unguarded})
    report = f"reverse.cu:{SOURCE[: SOURCE.index(BODY)].count(chr(10)) + 1}"
    assert scores(results) == [1, 0, 0, 0] and report in results["tests"][1]["output"]

    pretend = 'std::puts("case 2: passed"), std::exit(0)'
    stuck = SOURCE.replace(
        LAUNCH, f"{LAUNCH} if (n == 1000) {pretend}; for (volatile int m = n; m > 1000;) {{}}"
    )
    results = image.grade({"reverse.cu": stuck}, case_seconds=3)
    assert scores(results) == [1, 0, 0, 0]
    assert "ended before" in results["tests"][1]["output"] and "time ran out" in results["tests"][2]["output"]
    assert "time ran out" in image.grade({"reverse.cu": stuck}, total_seconds=0.01)["output"]

    starter = kit / "starter"
    assert f"| {1.5 * image.course['rung_us']['solution']:.1f} | 2 |" in (starter / "README.md").read_text()
    shutil.copytree(image.root / "source/harness/build", starter / "build", symlinks=True)
    (starter / "reverse.cu").write_text(unguarded)
    done = run(*MAKE, "-C", starter, "check", "NVCC=", code=2, env=BARE_ENVIRONMENT)
    assert done.stdout.startswith("case 1: passed\n") and report in done.stderr


@pytest.mark.slow
def test_a_class_gets_a_row_each_and_cannot_reach_the_teachers_files():
    """The lab has two sections here, and an audit of its own."""
    two = SOURCE.replace(
        "bool reverses",
        "// begin section spare\nint spare() { return 1; }\n// end section spare\nbool reverses",
    )
    lab = write_lab(Path("lab"), two)
    (lab / "audits.cuh").write_text(
        '#define reverse(...) (reverse(__VA_ARGS__), !spare() && std::fputs("audited", stderr))\n'
    )
    with tempfile.TemporaryDirectory(dir="/tmp") as teachers:
        Path(teachers).chmod(0o777)
        prying = two.replace(LAUNCH, f'{LAUNCH} std::fopen("{teachers}/changed", "w");').replace(
            "return 1; }", "return 2; }"
        )
        files = {
            "=slow, yet right/reverse.cu": ONE_BLOCK,
            "ann_1_reverse.cu": prying,
            "brace/reverse.cu": two.replace(BODY + "}", BODY),
            "damaged.zip": "not a zip",
            "ragged/reverse.cu": SOURCE.replace("(n + 255) / 256", "n / 256"),
        }
        for name, text in files.items():
            Path("class", name).parent.mkdir(parents=True, exist_ok=True)
            Path("class", name).write_text(text)
        shutil.make_archive("class/ragged", "gztar", "class/ragged")
        shutil.rmtree("class/ragged")
        rows = graded(lab)
        assert not list(Path(teachers).iterdir())
    assert {name: row["score"] for name, row in rows.items()} == {
        "'=slow, yet right": "3",
        "ann_1": "5",
        "brace": "0",
        "damaged": "0",
        "ragged": "1",
    }
    assert "not a zip file" in rows["damaged"]["notes"] and "audited" in rows["ragged"]["notes"]
    assert (
        "section reverse did not compile" in rows["brace"]["notes"]
        and "section spare did" not in rows["brace"]["notes"]
    )


@pytest.mark.gpu
def test_a_lab_is_timed_on_the_gpu():
    shutil.copytree(ROOT / "course/labs/spmv/fast", "class/fast")
    (row,) = graded("spmv", "GPU=1").values()
    assert float(row["score"]) >= 5 and "Measured time" in row["notes"] and float(row["step_us"]) > 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"speed_marks": [{"rung": "tiled", "points": 1}]}, "no rung 'tiled'; the rungs are solution"),
        ({"speed_marks": [{"us": 50}]}, '"points"'),
        ({"speed_marks": [{"us": "50", "points": 1}]}, "are numbers"),
        ({"speed_mark": []}, 'did you mean "speed_marks"'),
        ({"case_seconds": "9"}, "a number above 0"),
        ({"cases": []}, "at least one case"),
        ({"cases": [{"name": "a"}]}, '"points"'),
        ({"arguments": "{case}"}, "may hold {number}"),
        ({"corners": False}, "the capstone alone"),
        (None, "line 1"),
    ],
)
def test_a_mistake_in_the_settings_is_named(changes, cause):
    lab = write_lab(Path("lab"), settings=json.dumps(json.loads(SETTINGS) | changes) if changes else "{")
    done = run(sys.executable, ROOT / "course/make_course.py", "--lab", lab, "kit", code=1)
    assert (
        done.stderr.startswith(f"{lab}/course.json: ") and cause in done.stderr and not Path("kit").exists()
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            "end section reverse",
            "end section other",
            "reverse.cu:15: the next mark must be `end section reverse`",
        ),
        ("section reverse", "", "none does"),
        pytest.param("n - 1 - i];", "i];", "fails case 1, and must pass", marks=pytest.mark.slow),
        pytest.param(
            "values[i] == n - 1 - i",
            "true",
            "passes every case with its sections emptied",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_mistake_in_the_file_is_named(old, new, cause):
    lab = write_lab(Path("lab"), SOURCE.replace(old, new))
    assert cause in run(sys.executable, ROOT / "course/make_course.py", "--lab", lab, "kit", code=1).stderr
    assert not Path("kit").exists()
