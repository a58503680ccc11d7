"""The capstone's autograder, and its starter's verdicts."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest
import support
from autograder.grade import MAKE
from gradescope import BARE_ENVIRONMENT, SEED, Image, make_course, scores

REAL = {name: support.section(name) for name in support.SECTIONS}
CAPSTONE = (support.ROOT / "mlp_train.cu").read_text()
MARKS = [{"rung": "2-coalesced", "points": 2}, {"rung": "6-split-k", "points": 3}, {"us": 500, "points": 4}]

# A beginner's bodies for the starter's stubs, in the file's order. The softmax serves ten classes at most.
BODIES = [
    """const int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= m || col >= n) return;
  float sum = bias != nullptr ? bias[col] : 0;
  for (int i = 0; i < k; ++i)
    sum += a[transposeA ? i * m + row : row * k + i] * b[transposeB ? col * k + i : i * n + col];
  out[row * n + col] = relu && sum < 0 ? 0 : sum;""",
    "if (int i = blockIdx.x * blockDim.x + threadIdx.x; i < rows * cols) values[i] += bias[i % cols];",
    "if (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count && values[i] < 0) values[i] = 0;",
    "if (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count && activations[i] <= 0) gradients[i] = 0;",
    """const int r = blockIdx.x * blockDim.x + threadIdx.x;
  if (r >= rows) return;
  float top = -INFINITY, sum = 0, e[10];
  for (int c = 0; c < cols; ++c) top = fmaxf(top, logits[r * cols + c]);
  for (int c = 0; c < cols; ++c) sum += e[c] = expf(logits[r * cols + c] - top);
  losses[r] = logf(sum) - (logits[r * cols + labels[r]] - top);
  for (int c = 0; c < cols; ++c) gradients[r * cols + c] = (e[c] / sum - (c == labels[r])) / rows;""",
    """const int c = blockIdx.x * blockDim.x + threadIdx.x;
  if (c >= cols) return;
  sums[c] = 0;
  for (int r = 0; r < rows; ++r) sums[c] += values[r * cols + c];""",
    """const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) weights[i] += velocity[i] = momentum * velocity[i] - rate * gradients[i];""",
]


def cases(*numbers, points=1):
    return [{"number": number, "name": "case", "points": points} for number in numbers]


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    return make_course(tmp_path_factory.mktemp("course"))


@pytest.fixture(scope="module")
def image(kit, tmp_path_factory):
    return Image(kit, tmp_path_factory.mktemp("autograder"))


@pytest.fixture
def filled_in(kit):
    pieces = (kit / "starter/mlp_train.cu").read_text().split("// Write this.")
    return "".join(piece + body for piece, body in zip(pieces, [*BODIES, ""], strict=True))


@pytest.mark.slow
def test_six_files_of_real_kernels_pass_every_case_and_earn_the_slower_marks(image):
    results = image.grade(
        {"old/gemm.cuh": "stale"} | {f"a/b/{name}": text for name, text in REAL.items()}, speed_marks=MARKS
    )
    assert scores(results) == [1] * 8 + [2, 0, 4]
    assert [test["number"] for test in results["tests"]] == [str(number) for number in range(1, 12)]
    (entry,) = results["leaderboard"]
    assert entry["order"] == "asc" and f"Estimated step: {entry['value']:.1f} us" in results["output"]
    assert "What would gain most" in results["output"] and "Not taken: old/gemm.cuh" in results["output"]
    for test in results["tests"][:8]:
        assert f"case {test['number']} {test['name']}: passed" in results["log"]
    assert f"seed {SEED}" in results["log"]


@pytest.mark.slow
def test_the_starter_gets_none(kit, image):
    results = image.grade(
        {"mlp_train.cu": (kit / "starter/mlp_train.cu").read_text()}, cases=cases(1, 2, 3, 4, 5, 6)
    )
    assert scores(results) == [0] * 6
    for test in results["tests"]:
        assert re.search(r"\w+ \(mlp_train\.cu:\d+\)", test["output"])
        assert re.search("likely cause: (nothing is|these weights are never)", test["output"])


@pytest.mark.slow
def test_a_beginners_kernels_fit_the_stubs_and_a_course_can_leave_out_the_corners(image, filled_in):
    assert scores(image.grade({"mlp_train.cu": filled_in}, cases=cases(2, 3))) == [1, 0]
    results = image.grade({"mlp_train.cu": filled_in}, cases=cases(3, 5), corners=False)
    assert scores(results) == [1, 1]


@pytest.mark.slow
def test_the_starter_gives_the_autograders_verdict(image, filled_in):
    Path("mine.json").write_text(json.dumps({"corners": False, "cases": cases(3)}))
    starter = make_course(Path.cwd() / "a course", f"SETTINGS={Path.cwd()}/mine.json") / "starter"
    shutil.copytree(image.root / "source/harness/build", starter / "build", symlinks=True)
    (starter / "mlp_train.cu").write_text(filled_in.replace("kEpochs = 20;", "kEpochs = 20;  // mine"))
    check = [*MAKE, "-C", starter, "check", "NVCC="]
    done = support.run(*check, env=BARE_ENVIRONMENT)  # with other settings, the tools would be built again
    assert "case 3 loss-extreme: passed\n1 of 8 cases run" in done.stdout
    assert re.search(r"mlp_train.cu:\d+: warning: this is outside the marked sections", done.stderr)


@pytest.mark.slow
def test_a_half_finished_tree_earns_its_cases_and_a_syntax_error_costs_only_its_own(image):
    files = {f"work/src/kernels/{name}": REAL[name] for name in ["gemm.cuh", "bias.cuh", "relu.cuh"]}
    files["work/src/kernels/softmax (1).cuh"] = '#include "util/mine.cuh"\n'
    files["work/src/kernels/util/mine.cuh"] = REAL["softmax.cuh"]
    files["work/src/kernels/sgd.cuh"] = REAL["sgd.cuh"].replace("threadIdx.x", "threadIndex.x")
    for name in ["src/kernels/interface.h", "mlp_train.cu", "Makefile", "old/copy/of/gemm.cuh"]:
        files[f"work/{name}"] = "#error not the learner's to change\n"
    results = image.grade(files, cases=cases(1, 3, 4, 5, points=2.5), speed_marks=MARKS[2:])
    assert scores(results) == [2.5, 2.5, 0, 0, 0]
    assert "only kernels that pass" in results["tests"][-1]["output"] and results["leaderboard"] == []
    assert "taken from the starter: column_sum.cuh\n" in results["output"]
    assert re.search(
        r"section sgd did not compile.*sgd\.cuh:\d+:\d+: error: .*threadIndex", results["output"], re.S
    )
    assert "columnSum (mlp_train.cu:" in results["tests"][2]["output"]


@pytest.mark.slow
def test_only_the_sections_of_a_file_count_and_keep_their_lines(image):
    wrong = "#error above\n\n" + CAPSTONE.replace("  velocity[i] = moved;\n", "").replace(
        "namespace capstone {", "#error below"
    )
    results = image.grade({"work/mlp_train.cu": wrong.replace("\n", "\r\n")}, cases=cases(3, 5))
    assert scores(results) == [1, 0]
    line = wrong[: wrong.index("begin section sgd")].count("\n") + 1
    assert re.search(
        rf"\(mlp_train.cu:{line}\).*velocity is never stored", results["tests"][1]["output"], re.S
    )


@pytest.mark.slow
def test_printing_a_verdict_earns_nothing(image):
    early = (
        '#include <cstdio>\nint early = (std::puts("case 1 onebatch-forward: passed"), std::exit(0), 0);\n'
    )
    (test,) = image.grade({"sgd.cuh": early}, cases=cases(1))["tests"]
    assert test["score"] == 0 and "ended before" in test["output"]


def stuck_softmax():
    loop = "  for (volatile int i = 0; i == 0;) {}\n"
    return {"softmax.cuh": REAL["softmax.cuh"].replace("  const int lane =", loop + "  const int lane =")}


@pytest.mark.slow
def test_a_hang_is_named(image):
    (test,) = image.grade(stuck_softmax(), cases=cases(3), case_seconds=3)["tests"]
    assert test["score"] == 0
    assert re.search(r"softmaxCrossEntropy \(kernels/softmax\.cuh\).*(timed out|for ever)", test["output"])


@pytest.mark.gpu
def test_a_class_is_timed_on_the_gpu():
    shutil.copytree(support.ROOT / "course/ladder/6-split-k", "class/fast")
    # No score may hang on a measured time, so the rung is timed for no points.
    marks = [{"rung": "2-coalesced", "points": 0}, {"us": 1e9, "points": 2}]
    Path("mine.json").write_text(json.dumps({"cases": cases(3), "speed_marks": marks}))
    where = [
        f"{name}={Path(path).resolve()}"
        for name, path in [("SUBMISSIONS", "class"), ("CSV", "g.csv"), ("SETTINGS", "mine.json")]
    ]
    support.run("make", "-C", support.ROOT, "grade", *where, "GPU=1")
    with open("g.csv", newline="") as file:
        (row,) = csv.DictReader(file)
    assert row["score"] == "3" and "Measured step" in row["notes"]
