"""A case that hangs, crashes or exits fails alone, and no process is left behind."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
import support


def unruly(*words, **options):
    return support.run(support.driver("unruly_cases"), *words, errors="replace", **options)


def verdicts(done):
    return done.stdout.splitlines()[1:]


def test_each_failure_stays_in_its_own_case():
    done = unruly(
        "--keep-going", "--timeout", 2, "--gradescope", "results.json", "--json", "run.json", code=1
    )
    assert verdicts(done) == [
        "case 1 hang: FAILED",
        "case 2 crash: FAILED",
        "case 3 boast: FAILED",
        "case 4 chatter: passed",
        "case 5 fail: FAILED",
        "case 6 patient: passed",
        "case 7 pass: passed",
        "case 8 late-hang: passed",
        "case 9 late-crash: passed",
        "case 10 late-fail: passed",
        "at least one case failed",
    ]
    assert "case 3 boast: passed" in done.stderr
    assert done.stderr.count(" says ") == 20000

    tests = json.loads(Path("results.json").read_text())["tests"]
    assert [test["score"] for test in tests] == [0, 0, 0, 1, 0, 1, 1, 1, 1, 1]
    assert re.match("a kernel that waits, .* timed out after 2 s", tests[0]["output"])
    assert re.match("a kernel that strays, crashed with signal 9.*last words", tests[1]["output"], re.S)
    assert "exit code 0" in tests[2]["output"]
    assert tests[4]["output"] == 'got <b>1</b>, wanted "2"'
    for test, cause in zip(tests[7:], ["timed out", "signal 9", "wanted"], strict=True):
        assert re.search(f"after the case had passed: .*{cause}", test["output"])
    run = json.loads(Path("run.json").read_text())
    assert not run["passed"]
    assert run["cases"][6]["measurements"] == {"answer": 42}


def test_the_run_stops_at_the_first_failure():
    done = unruly("--case", "5,7", "--gradescope", "results.json", "--json", "run.json", code=1)
    assert verdicts(done) == ["case 5 fail: FAILED", "at least one case failed"]
    assert [test["status"] for test in json.loads(Path("results.json").read_text())["tests"]] == [
        "failed"
    ] * 2
    assert [case["status"] for case in json.loads(Path("run.json").read_text())["cases"]] == [
        "failed",
        "not run",
    ]


def is_running(pid):
    state = support.run("ps", "-o", "stat=", "-p", pid, code=None).stdout.strip()
    return state != "" and not state.startswith("Z")


@pytest.mark.parametrize(
    "send, number, code",
    [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGINT, 130), (os.kill, signal.SIGKILL, -9)],
    ids=["Ctrl-C", "SIGINT", "SIGKILL"],
)
def test_a_stopped_run_leaves_no_worker(send, number, code):
    command = [support.driver("unruly_cases"), "--verbose", "--gradescope", "results.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        worker = next(line for line in process.stdout if line.startswith("hanging")).split()[-1]
        assert is_running(worker)
        send(process.pid, number)
        assert process.wait(60) == code
    deadline = time.monotonic() + 60
    while is_running(worker):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert len(json.loads(Path("results.json").read_text())["tests"]) == 10
