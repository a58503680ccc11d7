"""Builds the library that the package loads, before any test here imports that."""

import numpy as np
import pytest
import support

support.built("library")


@pytest.fixture(autouse=True)
def seeded():
    """A fit with no random_state takes its seed from NumPy's global generator."""
    np.random.seed(0)
