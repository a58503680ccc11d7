"""Builds the library that the package loads, before any test here imports that."""

import support

support.built("library")
