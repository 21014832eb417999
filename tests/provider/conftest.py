"""Registers the execution provider for the tests of this folder."""

import onnxruntime
import pytest


@pytest.fixture(autouse=True, scope="module")
def registered(provider_library):
    onnxruntime.register_execution_provider_library("Systile", provider_library)
    yield
    onnxruntime.unregister_execution_provider_library("Systile")
