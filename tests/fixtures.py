"""Loaded by the top-level conftest.py, and only when these tests are collected."""

import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import HAS_GPU

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", params=["cpu", "gpu"] if HAS_GPU else ["cpu"])
def run_on(request):
    """Tests that take this run on the CPU, and again on a GPU where there is one."""
    return request.param


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """All workers share one kernel cache, which is not the user's. CI shares one among its steps."""
    base = tmp_path_factory.getbasetemp()
    own = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", os.environ.get("CONFORMANCE_TEST_CACHE", str(own)))
        for name in ("CUTLASS_PATH", "CUDA_HOME", "PYTEST_ADDOPTS"):
            patch.delenv(name, raising=False)
        yield
