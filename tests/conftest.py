"""Fixtures that every test shares."""

import contextlib
import functools
import os

import pytest
import support
from served import Served


def pytest_configure(config):
    # xdist would start with the files that have the most tests, and leave the slow ones to one core.
    config.option.loadscopereorder = False
    # PyTorch's idle threads would spin on a core that another test needs.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in ("peers", "python"):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    """Runs a test on the CPU under `make test`, and on the GPU under `make test-gpu`."""
    return request.param


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    """Tests run in an empty folder, so nothing can lean on the working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def full_fashion_mnist():
    if not support.FULL_FASHION_MNIST.is_dir():
        pytest.skip("needs Debian's dataset-fashion-mnist, or its files in $FASHION_MNIST")
    return support.FULL_FASHION_MNIST


@pytest.fixture(scope="session")
def ops_on():
    """ops_on(path) is drivers/ops.cu, running on that path: "cpu", "emulator", "gpu" and so on."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def served(path):
            driver = support.driver("ops", "gpu" if path in ("gpu", "graph") else "cpu")
            return stack.enter_context(Served(driver, path))

        yield served
