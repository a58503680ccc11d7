"""Which files of an upload are taken, where they go, and what the result says of them."""

import io
import os
import tarfile
import zipfile
from pathlib import Path

import pytest
from autograder.sections import sections_of
from autograder.submission import Submission
from autograder.upload import Refusal, Upload
from class_folder import entries_of
from lab import CAPSTONE
from stubs import with_stubs, without_bodies
from support import ROOT, SECTIONS, section

STARTER = with_stubs(CAPSTONE)
WHOLE = (ROOT / "mlp_train.cu").read_text()
REAL = {name: section(name) for name in SECTIONS}


def inside(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def write(folder, files):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(as_bytes(content))


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(as_bytes(text))
            archive.addfile(entry, io.BytesIO(as_bytes(text)))
    return content.getvalue()


def submitted(files):
    write("upload", files)
    return Submission(Upload.of_folder(Path("upload")), "mlp_train.cu", STARTER)


def paths_taken(submission):
    return {offer.path for offer in submission.taken.values()}


def written(submission):
    Path("work").mkdir()
    submission.write(Path("work"), STARTER, submission.taken)
    return {
        path.relative_to("work").as_posix(): path.read_text()
        for path in Path("work").rglob("*")
        if path.is_file()
    }


@pytest.mark.parametrize(
    ("right", "stale"),
    [
        (inside("work/src/kernels", REAL), {"old/gemm.cuh": "stale"}),
        (inside("work/src/kernels", REAL), {"gemm.cuh": "stale"}),
        (inside("final", REAL), inside("backup 2", dict.fromkeys(REAL, "stale"))),
        ({"gemm.cuh": REAL["gemm.cuh"]}, {"old/gemm.cuh": "stale", "old/sgd.cuh": "stale"}),
        ({"mlp_train.cu": WHOLE}, {"v1/gemm.cuh": "stale"}),
        ({"mlp_train.cu": WHOLE}, {"build/capstone.cu": WHOLE.replace("16", "8")}),
        ({"mlp_train.cu": WHOLE}, {"first try.cu": WHOLE.replace("16", "8")}),
        ({"starter/mlp_train (1).cu": WHOLE}, {"starter/mlp_train.cu": STARTER}),
        (inside("starter/mine", REAL), {"starter/mlp_train.cu": STARTER}),
        (REAL, {"gemm-1.cuh": "stale"}),
    ],
)
def test_one_folder_is_taken_and_the_rest_is_named(right, stale):
    submission = submitted(right | stale)
    assert paths_taken(submission) == set(right)
    graded, *_, left = submission.account()
    assert graded.startswith("Graded: ") and all(path in graded for path in right)
    assert left.startswith("Not taken: ") and all(f"{path} (" in left for path in stale)


@pytest.mark.parametrize("paths", [("a/gemm.cuh", "b/gemm.cuh"), ("gemm (1).cuh", "gemm (2).cuh")])
def test_two_versions_that_are_equally_likely_are_refused_by_name(paths):
    assert len(paths_taken(submitted(dict.fromkeys(paths, "the same")))) == 1
    with pytest.raises(Refusal) as refusal:
        submitted({paths[0]: "one", paths[1]: "another"})
    assert all(path in str(refusal.value) for path in paths)


@pytest.mark.parametrize(
    "name",
    ["gemm-1.cuh", "gemm (2).cuh", "Gemm copy.cuh", "gemm.cu", "gemm.cuh.txt", "smith_123_4567_gemm-1.cuh"],
)
def test_a_renamed_file_is_taken(name):
    submission = submitted({name: REAL["gemm.cuh"], "gemm_helpers.cuh": "", "__MACOSX/._gemm.cuh": ""})
    assert written(submission)["kernels/gemm.cuh"] == REAL["gemm.cuh"]
    graded, missing, left = submission.account()
    assert (graded, left) == (f"Graded: {name} (as gemm.cuh)", "Not taken: gemm_helpers.cuh")
    assert missing.endswith("starter: bias.cuh, relu.cuh, softmax.cuh, column_sum.cuh, sgd.cuh")


def test_files_that_lie_apart_or_beside_the_whole_file_are_all_taken():
    apart = {"a/gemm.cuh": "1", "b/c/sgd.cuh": "2"}
    assert paths_taken(submitted(apart)) == set(apart)
    assert paths_taken(submitted({"a/kernels/relu.cuh": "3", "a/mlp_train.cu": WHOLE})) == {
        "a/gemm.cuh",
        "a/kernels/relu.cuh",
        "a/mlp_train.cu",
    }


def test_a_labs_only_section_may_come_under_the_labs_name():
    write("upload", {"reduction.cu": "void sum() {}"})
    starter = "// begin section sum\n// end section sum\n"
    assert list(Submission(Upload.of_folder(Path("upload")), "reduction.cu", starter).taken) == ["sum"]


def test_a_copy_of_the_repository_is_graded_by_its_own_file():
    files = {
        "r/mlp_train.cu": WHOLE,
        "r/nogpu/cuda.h": "",
        **inside("r/course/ladder/1-naive", dict.fromkeys(REAL, "")),
    }
    assert paths_taken(submitted(files)) == {"r/mlp_train.cu"}


def test_headers_keep_their_folders_and_none_lands_outside_the_kernels():
    submission = submitted({
        "w/k/gemm.cuh": '#include "util/all.cuh"\n#include "../../base/x.h"\n#include "interface.h"\n',
        "w/k/util/all.cuh": '#include "deep.h"\n',
        "w/k/util/deep.h": '#include "all.cuh"\n',
        "w/k/sgd.cuh": '#include "lost/folder.h"\n',
        "w/k/smith_1_folder.h": "",
        "w/k/interface.h": "",
        "base/x.h": "mine",
    })  # fmt: skip
    files = written(submission)
    assert files.pop("mlp_train.cu") == STARTER
    assert files == {
        "kernels/gemm.cuh": '#include "util/all.cuh"\n#include "upload/base/x.h"\n#include "interface.h"\n',
        "kernels/util/all.cuh": '#include "deep.h"\n',
        "kernels/util/deep.h": '#include "all.cuh"\n',
        "kernels/sgd.cuh": '#include "smith_1_folder.h"\n',
        "kernels/smith_1_folder.h": "",
        "kernels/upload/base/x.h": "mine",
    }
    assert submission.account()[-1] == "Not taken: w/k/interface.h"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_the_same_however_it_was_saved(encoding):
    assert written(submitted({"mlp_train.cu": WHOLE.replace("\n", "\r\n").encode(encoding)})) == {
        "mlp_train.cu": WHOLE
    }


def test_only_the_sections_and_system_headers_are_used_and_keep_their_lines():
    edited = WHOLE.replace("#include <ctime>", "#include <ctime>\n#include <mma.h>\n#error above\n\n")
    submission = submitted({"mlp_train.cu": edited.replace("namespace capstone {", "#error below")})
    (text,) = written(submission).values()
    assert "#error" not in text and text.startswith("#include <mma.h>\n") and "namespace capstone {" in text
    assert text.count("#line") == 1 and f"#line {sections_of(edited)['gemm'].line + 1}\n" in text
    assert "has 2 new or changed lines, of which the first is: #error above" in submission.account()[-1]


def test_a_lost_mark_costs_one_section_and_is_named():
    submission = submitted({"mlp_train.cu": WHOLE.replace("end section relu", "")})
    assert len(submission.taken) == 5 and submission.account()[-1].endswith("mark the sections: relu.")


def test_archives_are_opened_and_nothing_outside_the_upload_is_read():
    write(".", {"secret.cuh": "the teacher's"})
    Path("upload").mkdir()
    Path("upload/bias.cuh").symlink_to("../secret.cuh")
    os.mkfifo("upload/relu.cuh")
    inner = tarred({"../../../gemm.cuh": "1"})
    submission = submitted(
        {"a.zip": zipped({"k\\sgd.cuh": "2", "b.tar (1).gz": inner}), "c.zip": "junk", "d.rar": ""}
    )
    assert paths_taken(submission) == {"gemm.cuh", "a.zip/k/sgd.cuh"}
    for words in [
        "bias.cuh (a link",
        "relu.cuh (a link or a special",
        "c.zip (cannot be read",
        "d.rar (only zip",
    ]:
        assert words in submission.account()[-1]


def test_an_upload_past_the_limits_is_named_or_refused():
    assert "gemm.cuh (over 1 MB)" in submitted({"a.zip": zipped({"gemm.cuh": " " * 2**21})}).account()[-1]
    huge = tarfile.TarInfo("zeros")
    huge.size = 2**32
    with pytest.raises(Refusal, match="1000 MB"):
        submitted({"b.tar": huge.tobuf() + bytes(1024)})


def test_everything_in_a_class_folder_belongs_to_one_row():
    rows = {
        "(no name)": ["gemm.cuh", "sgd.cuh"],
        "ann": ["ann.tar.gz"],
        "bob": ["bob"],
        "bob.zip": ["bob.zip"],
        "cs_1_2001": ["cs_1_2001_gemm.cuh"],
        "cs_1_2002": ["cs_1_2002_gemm.cuh"],
        "dee": ["dee.cu"],
        "eve.rar": ["eve.rar"],
        "jones_LATE_77": ["jones_LATE_77_5001_gemm-1.cuh", "jones_LATE_77_5002_common.cuh"],
        "kim": ["kim_mlp_train.cu"],
        "notes.pdf": ["notes.pdf"],
        "smith_123": ["smith_123_column_sum.cuh", "smith_123_gemm.cuh", "smith_123_util.h"],
        "smith_1234": ["smith_1234_gemm.cuh"],
    }
    Path("class/bob").mkdir(parents=True)
    write(
        "class",
        dict.fromkeys(
            [
                ".DS_Store",
                "grades.csv",
                *(name for names in rows.values() for name in names if name != "bob"),
            ],
            "",
        ),
    )
    entries = entries_of(Path("class"), ["mlp_train", *sections_of(WHOLE)], Path("class/grades.csv"))
    assert {entry.name: [path.name for path in entry.paths] for entry in entries} == rows


def test_a_loose_link_does_not_lead_to_another_students_work():
    write("class", {"ann_gemm.cuh": "hers"})
    Path("class/bob_gemm.cuh").symlink_to("ann_gemm.cuh")
    ann, bob = entries_of(Path("class"), ["gemm"], Path("grades.csv"))
    assert (ann.read().sources, bob.read().sources) == ({"ann_gemm.cuh": "hers"}, {})


@pytest.mark.parametrize(
    ("section", "stub"),
    [
        (
            "__device__ int f(int a = 1) { return '}'; }\nvoid g() { k(); }\n",
            "__device__ int f(int a = 1) {\n  // Write this.\n  return {};\n}\nvoid g() { k(); }\n",
        ),
        (
            "void __global__ __launch_bounds__(64) k()\n{ if (1) { } }\n",
            "void __global__ __launch_bounds__(64) k()\n{\n  // Write this.\n}\n",
        ),
        (
            "// Copies.\nvoid copy(float* to) { answer(); }\n",
            "// Copies.\nvoid copy(float* to) {\n  // Write this.\n}\n",
        ),
        ("  // Launch it.\n  for (;;) { k<<<1, 1>>>(); }\n", "  // Launch it.\n  // Write this.\n"),
    ],
)
def test_a_section_loses_its_bodies(section, stub):
    assert without_bodies(section) == stub
