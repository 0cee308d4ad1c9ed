"""A test's numbers do not depend on the tests before it."""

import pytest
import tflite_files


@pytest.fixture(autouse=True)
def _same_numbers():
    tflite_files.reseed()
