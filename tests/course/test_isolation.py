"""A submission reaches nothing of anyone else's. Each file and listener tried here is the test's own."""

import os
import socket
import tempfile
from pathlib import Path

import pytest
from autograder import isolation
from autograder.isolation import Means, Sandbox, safest


@pytest.fixture
def teachers_folder():
    """Open to everyone, so that only the isolation stands in the way."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        (folder / "grades").write_text("the answers")
        folder.chmod(0o777)
        (folder / "grades").chmod(0o666)
        yield folder


@pytest.fixture(params=[Means.BUBBLEWRAP, Means.NAMESPACES], ids=lambda means: means.name)
def means(request):
    with (sandbox := Sandbox(request.param)).workspace() as work:
        if (done := sandbox.run(["true"], work, 60)).code != 0:
            pytest.skip(f"this machine does not allow it: {done.stderr}")
    return request.param


def shell(sandbox, script, seconds=60):
    with sandbox.workspace() as work:
        return sandbox.run(["bash", "-c", script], work, seconds)


def test_only_the_submissions_own_folder_is_in_reach(means, teachers_folder, monkeypatch):
    monkeypatch.setenv("TEACHERS_TOKEN", "a token")
    with socket.create_server(("127.0.0.1", 0)) as listener, Sandbox(means).workspace() as another_students:
        (another_students / "work.cu").write_text("their work")
        script = f"""
            echo mine > own && cat own
            cat {teachers_folder}/grades {another_students}/work.cu; echo "$TEACHERS_TOKEN"
            echo more > {teachers_folder}/new
            kill -0 {os.getpid()} && echo signalled
            echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]} && echo connected"""
        assert shell(Sandbox(means), script).stdout == "mine\n\n"
        assert [path.name for path in teachers_folder.iterdir()] == ["grades"]
        # With no isolation each of those succeeds.
        assert (
            shell(Sandbox(Means.TRUSTED), script).stdout
            == "mine\nthe answerstheir work\nsignalled\nconnected\n"
        )
        assert (teachers_folder / "new").exists()


def test_a_folder_among_the_systems_is_read_only_or_if_private_hidden(means, teachers_folder, monkeypatch):
    monkeypatch.setattr(isolation, "SYSTEM", [*isolation.SYSTEM, str(teachers_folder.relative_to("/"))])
    (teachers_folder / "class").mkdir()
    (teachers_folder / "class" / "ann.cu").write_text("Ann's")
    script = f"cd {teachers_folder}; echo changed > grades; cat grades class/ann.cu"
    assert shell(Sandbox(means), script).stdout == "the answersAnn's"
    assert shell(Sandbox(means, (teachers_folder / "class",)), script).stdout == "the answers"


def test_a_compiler_that_the_system_lacks_comes_without_what_lies_beside_it(
    means, teachers_folder, monkeypatch
):
    (teachers_folder / "bin").mkdir()
    (teachers_folder / "bin/g++").write_text("#!/bin/sh\necho the newer one\n")
    (teachers_folder / "bin/g++").chmod(0o755)
    monkeypatch.setenv("PATH", f"{teachers_folder}/bin:{os.environ['PATH']}")
    monkeypatch.setattr(isolation, "system_has", lambda tool: tool != "g++")
    assert shell(Sandbox(means), f"g++; cat {teachers_folder}/grades").stdout == "the newer one\n"


def test_a_command_that_never_ends_or_floods_its_output_is_stopped(means, monkeypatch):
    assert shell(Sandbox(means), "sleep 600", seconds=0.3).code is None
    monkeypatch.setattr(isolation, "LARGEST_FILE", 1 << 20)
    done = shell(Sandbox(means), "yes; exit $?")
    assert done.code != 0 and "[cut short]" in done.stdout and len(done.stdout) < 30_000


@pytest.mark.parametrize(
    ("user", "contained", "on_gradescope"),
    [(1000, True, True), (0, False, False), (0, True, False), (0, False, True)],
)
def test_with_no_isolation_only_a_contained_root_goes_on(user, contained, on_gradescope, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(os, "getuid", lambda: user)
    monkeypatch.setattr(isolation, "in_container", lambda: contained)
    if user == 0 and (contained or on_gradescope):
        assert safest([], on_gradescope=on_gradescope).means is Means.NOBODY
    else:
        with pytest.raises(SystemExit, match="Install bubblewrap"):
            safest([], on_gradescope=on_gradescope)


@pytest.mark.skipif(os.getuid() != 0, reason="needs root")
def test_roots_submissions_run_as_nobody():
    assert shell(Sandbox(Means.NOBODY), "touch own && id -un").stdout == "nobody\n"
