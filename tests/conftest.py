"""Keep every test on this machine, on one thread, and the same from run to run."""

import gc
import os

os.environ.update(
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    RAY_USAGE_STATS_ENABLED="0",
    MASTER_ADDR="127.0.0.1",
    GLOO_SOCKET_IFNAME="lo",
    MPLBACKEND="Agg",
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
)

gc.set_threshold(50_000)  # much of the time otherwise goes on walking what torch imported

import pytest  # noqa: E402
import torch  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    """A module's first weights must not depend on which tests ran before."""
    torch.manual_seed(0)
