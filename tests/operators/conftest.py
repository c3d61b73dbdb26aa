"""Fixtures for the operator tests."""

import pytest
from operators.conformance import shared_contexts


@pytest.fixture(scope="module", autouse=True)
def contexts():
    with shared_contexts():
        yield
