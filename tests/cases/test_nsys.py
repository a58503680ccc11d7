"""A real nsys, run with the documented command, writes a report that holds the captured range."""

import contextlib
import re
import shutil
import sqlite3

import pytest
import support

DOCUMENTED = re.search(
    r"^nsys profile(.*\\\n)*.*", (support.ROOT / "docs/profiling.md").read_text(), re.MULTILINE
)


def flags(command):
    return {word for word in command.split() if word.startswith("--")}


def test_make_profile_is_the_documented_command():
    printed = support.run("make", "-n", "-C", support.ROOT, "profile", "PROFILED=program").stdout
    assert flags(next(line for line in printed.splitlines() if "' profile " in line)) == flags(DOCUMENTED[0])


def test_the_report_holds_the_range(tmp_path):
    nsys = shutil.which("nsys", path=support.ROOT / "build") or shutil.which("nsys")
    if not nsys:
        pytest.skip("needs nsys; `make build/nsys` fetches one")
    if b"NVTX_INJECTION" not in support.program().read_bytes():
        pytest.skip("this build has no NVTX: it needs nvcc")
    settings = [f"NSYS={nsys}", f"PROFILED={support.program()}", f"REPORT={tmp_path / 'mlp'}"]
    done = support.run("make", "-C", support.ROOT, "profile", *settings)
    assert "profile-only: captured one fused epoch after warm-up" in done.stdout

    support.run(nsys, "export", "--type=sqlite", "--output=mlp.sqlite", "mlp.nsys-rep")
    with contextlib.closing(sqlite3.connect("mlp.sqlite")) as report:
        query = "SELECT value, count(*) FROM NVTX_EVENTS JOIN StringIds ON textId = id GROUP BY value"
        ranges = dict(report.execute(query))
    assert ranges == {"profile-epoch": 1, "forward": 47, "loss-backward": 47, "step": 47}
