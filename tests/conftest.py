"""Fixtures that every test shares."""

import pytest
import support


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
