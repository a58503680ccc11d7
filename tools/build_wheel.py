"""Has make build the library and the two commands for a wheel. It uses CUDA if nvcc is there."""

from __future__ import annotations

import os
import subprocess
import sysconfig
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class MakeHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        make = ["make", f"-j{min(os.cpu_count() or 1, 16)}"]
        subprocess.run([*make, "mlp_train", "library", "nogpu-tool"], cwd=self.root, check=True)
        subprocess.run(
            [*make, "install-nogpu", "DESTDIR=build/for-wheel", "PREFIX="], cwd=self.root, check=True
        )
        build_data["shared_scripts"]["build/bin/nogpu"] = "nogpu"
        build_data["shared_data"]["build/for-wheel/lib/nogpu"] = "lib/nogpu"
        build_data["force_include"]["build/libmlp_train.so"] = "mlp_train/libmlp_train.so"
        build_data["shared_scripts"]["mlp_train"] = "mlp_train"
        # ctypes loads the library, so any Python 3 will do.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["pure_python"] = False
