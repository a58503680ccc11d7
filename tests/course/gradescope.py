"""An autograder, unpacked and run as Gradescope runs it."""

import contextlib
import json
import os
import shutil
import zipfile
from pathlib import Path

import support
from autograder.grade import MAKE
from rehearsal import BUILT_TOOLS

SEED = 918273645
BARE_ENVIRONMENT = {"PATH": os.environ["PATH"]}


def make_course(folder, *settings):
    support.run("make", "-C", support.ROOT, "course", f"COURSE={folder}", f"SEED={SEED}", *settings)
    return folder


def scores(results):
    assert all(test["status"] == ("passed" if test["score"] else "failed") for test in results["tests"])
    return [test["score"] for test in results["tests"]]


class Image:
    """/autograder, as Gradescope builds it."""

    def __init__(self, kit, root):
        self.root = root
        with zipfile.ZipFile(kit / "autograder.zip") as archive:
            archive.extractall(root / "source")
        shutil.copy(root / "source" / "run_autograder", root)
        (root / "run_autograder").chmod(0o755)
        harness = root / "source" / "harness"
        tools = Path(support.run(*MAKE, "-C", harness, "tools-folder").stdout.strip())
        if (BUILT_TOOLS / tools.name).is_dir():  # `make course` has compiled a lab's already
            shutil.copytree(BUILT_TOOLS / tools.name, harness / tools, symlinks=True)
        support.run("bash", root / "source" / "setup.sh", env=BARE_ENVIRONMENT)
        # Gradescope's limits assume a machine to oneself, and tests share theirs.
        self.course = json.loads((root / "source" / "course.json").read_text())
        self.course.update(total_seconds=3600, compile_seconds=900, case_seconds=900)

    def grade(self, files, **settings):
        (self.root / "source" / "course.json").write_text(json.dumps(self.course | settings))
        for folder in ["submission", "results"]:
            with contextlib.suppress(FileNotFoundError):
                shutil.rmtree(self.root / folder)
            (self.root / folder).mkdir()
        for name, text in files.items():
            (self.root / "submission" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / "submission" / name).write_text(text)
        done = support.run("./run_autograder", cwd=self.root, env=BARE_ENVIRONMENT, timeout=3600)
        text = (self.root / "results" / "results.json").read_text()
        assert str(SEED) not in text
        return {**json.loads(text), "log": done.stdout}
