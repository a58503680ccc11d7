"""Runs the commands that compile and run a submission, where it can reach nothing of anyone else's.

A command sees the system's programs and libraries, read-only, and its own folder. It has no network, no
view of other processes, and none of the teacher's environment. The system does the isolating: bubblewrap, or
else util-linux's tools for user namespaces.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import os
import pwd
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
SYSTEM = ["usr", "bin", "sbin", "lib*", "etc/alternatives", "etc/ld.so.*"]
TOOLCHAIN = ["bin", "include", "lib*", "nvvm", "targets", "*-linux-*"]  # of a compiler that lies elsewhere
DEVICES = ["/dev/null", "/dev/zero", "/dev/urandom"]
FOR_OTHER_TOOLS = ["CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH"]  # all that is passed on of the environment
OLDEST_GCC = 9
MOST_OUTPUT = 10_000  # bytes that are kept of each end of an output
LARGEST_FILE = 256 << 20  # so that a loop around printf cannot fill the disk

REFUSAL = """\
Submissions are programs, and nothing here can keep them from your files and the network. Do one of these:
  - Install bubblewrap (apt install bubblewrap, dnf install bubblewrap), and allow it user namespaces.
  - Run this as root in a container that holds only the course. Submissions then run as `nobody`.
  - Upload autograder.zip, from `make course`, to Gradescope."""


class Means(enum.Enum):
    BUBBLEWRAP = "isolated by bubblewrap"
    NAMESPACES = "isolated in user namespaces"
    NOBODY = "as `nobody`, who can still reach the network, and files that everyone may read"
    TRUSTED = "as you"  # for the teacher's own code


@dataclass(frozen=True)
class Done:
    code: int | None  # None if time ran out
    stdout: str
    stderr: str


@functools.cache
def system_has(tool: str) -> bool:
    """A cluster's own g++ is often too old, and the teacher has loaded another."""
    path = shutil.which(tool, path=SYSTEM_PATH)
    if path and tool == "g++":
        return int(subprocess.check_output([path, "-dumpversion"]).split(b".")[0]) >= OLDEST_GCC
    return path is not None


def ends_of(log: IO[bytes]) -> bytes:
    size = log.seek(0, os.SEEK_END)
    log.seek(0)
    if size <= 2 * MOST_OUTPUT:
        return log.read()
    start = log.read(MOST_OUTPUT)
    log.seek(size - MOST_OUTPUT)
    return start + b"\n[cut short]\n" + log.read(MOST_OUTPUT)


@dataclass(frozen=True)
class Sandbox:
    means: Means
    private: tuple[Path, ...] = ()  # folders to hide even if they lie among the system's
    gpu: bool = False

    @property
    def as_nobody(self) -> bool:
        return os.getuid() == 0 and self.means is not Means.TRUSTED

    def tool_folders(self) -> list[Path]:
        """Where the tools are that the system's folders lack."""
        names = ["g++", "make", *(["nvcc", "nvidia-smi"] if self.gpu else [])]
        found = [shutil.which(name) for name in names if not system_has(name)]
        return [Path(path).resolve().parent for path in found if path]

    def shown(self) -> list[Path]:
        paths = [path for pattern in SYSTEM + ["sys"] * self.gpu for path in sorted(Path("/").glob(pattern))]
        for prefix in (folder.parent for folder in self.tool_folders() if not folder.is_relative_to("/usr")):
            paths += [path for pattern in TOOLCHAIN for path in sorted(prefix.glob(pattern)) if path.is_dir()]
        return paths

    def hidden(self) -> list[Path]:
        """The private folders that would else be seen; of two that nest, the outer."""
        shown = self.shown()
        seen = {
            folder
            for folder in map(Path.resolve, self.private)
            if os.path.isdir(folder) and set(shown) & set(folder.parents)
        }
        return sorted(folder for folder in seen if not seen & set(folder.parents))

    def gpu_devices(self) -> list[Path]:
        return sorted(Path("/dev").glob("nvidia*")) if self.gpu else []

    def in_bubblewrap(self, command: list[str], work: Path) -> list[object]:
        words: list[object] = [shutil.which("bwrap"), "--unshare-all", "--die-with-parent", "--new-session"]
        words += ["--proc", "/proc", "--dev", "/dev"]
        for option, paths in [
            ("--ro-bind", self.shown()),
            ("--dev-bind", self.gpu_devices()),
            ("--bind", [work]),
        ]:
            words += [word for path in paths for word in (option, path, path)]
        words += [word for folder in self.hidden() for word in ("--tmpfs", folder)]
        return [*words, "--chdir", work, *command]

    def in_namespaces(self, command: list[str], work: Path) -> list[object]:
        """The same view, mounted on an empty root. Without capabilities the command cannot leave it."""
        root = work.with_name("root")
        steps: list[list[object]] = [["mount", "-t", "tmpfs", "none", root]]
        writable = [*map(Path, DEVICES), *self.gpu_devices(), work]
        for path in self.shown() + writable:
            inside = root / path.relative_to("/")
            steps += (
                [["mkdir", "-p", inside]]
                if path.is_dir()
                else [["mkdir", "-p", inside.parent], ["touch", inside]]
            )
            steps += [["mount", "--rbind", path, inside]]
            steps += [] if path in writable else [["mount", "-o", "remount,bind,ro", inside]]
        steps += [
            ["mount", "-t", "tmpfs", "none", root / folder.relative_to("/")] for folder in self.hidden()
        ]
        steps += [["mkdir", root / "proc"], ["mount", "-t", "proc", "none", root / "proc"]]
        powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", "--no-new-privs"]
        steps += [["exec", "unshare", f"--root={root}", f"--wd={work}", *powerless, *command]]
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        return [
            shutil.which("unshare"),
            "--map-root-user",
            "--mount",
            "--net",
            "--ipc",
            "--pid",
            "--kill-child",
            "sh",
            "-c",
            script,
        ]

    def limit(self) -> None:
        """Runs in the child, before the command."""
        resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE, LARGEST_FILE))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if self.as_nobody:
            nobody = pwd.getpwnam("nobody")
            os.setgroups([])
            os.setgid(nobody.pw_gid)
            os.setuid(nobody.pw_uid)

    def run(self, command: list[str], work: Path, seconds: float) -> Done:
        folders = self.tool_folders()
        environment = {
            name: os.environ[name] for name in FOR_OTHER_TOOLS if (folders or self.gpu) and name in os.environ
        }
        path = ":".join([*map(str, folders), SYSTEM_PATH])
        environment.update(PATH=path, HOME=str(work), TMPDIR=str(work), LC_ALL="C")
        wrap = {Means.BUBBLEWRAP: self.in_bubblewrap, Means.NAMESPACES: self.in_namespaces}.get(self.means)
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            process = subprocess.Popen(
                list(map(str, wrap(command, work) if wrap else command)), cwd=work, env=environment,
                stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, start_new_session=True,
                preexec_fn=self.limit,
            )  # fmt: skip
            try:
                code: int | None = process.wait(seconds)
            except subprocess.TimeoutExpired:
                code = None
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # all that it started, too
                process.wait()
            return Done(
                code,
                *(ends_of(log).decode(errors="replace").replace(f"{work}/", "") for log in (stdout, stderr)),
            )

    @contextlib.contextmanager
    def workspace(self, copied: Path | None = None) -> Iterator[Path]:
        """A folder that a command can write, holding a copy of another."""
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            work = Path(folder).resolve() / "work"
            work.mkdir()
            work.with_name("root").mkdir()
            if copied:
                shutil.copytree(copied, work, symlinks=True, dirs_exist_ok=True)
            self.hand_over(work.parent)
            yield work

    def hand_over(self, folder: Path) -> None:
        """Gives a command the files that we have written."""
        if self.as_nobody:
            for path in [folder, *folder.rglob("*")]:
                os.chown(path, pwd.getpwnam("nobody").pw_uid, -1, follow_symlinks=False)


def in_container() -> bool:
    marks = ["/.dockerenv", "/run/.containerenv", "/run/systemd/container"]
    return any(map(os.path.exists, marks)) or "KUBERNETES_SERVICE_HOST" in os.environ


def safest(private: Sequence[Path], gpu: bool = False, on_gradescope: bool = False) -> Sandbox:
    """The first means that works here. Ends the program if there is none."""
    tried = []
    for means, program in [(Means.BUBBLEWRAP, "bwrap"), (Means.NAMESPACES, "unshare")]:
        sandbox = Sandbox(means, tuple(private), gpu)
        if shutil.which(program):
            with sandbox.workspace() as work:
                done = sandbox.run(["true"], work, 60)
            if done.code == 0:
                return sandbox
            tried.append(done.stderr.strip())
    if os.getuid() == 0 and (on_gradescope or in_container()):
        return Sandbox(Means.NOBODY, gpu=gpu)
    sys.exit("\n".join([*tried, REFUSAL]))
