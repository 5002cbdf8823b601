import os
from pathlib import Path

import pytest
from helpers import GB300, missing, write_spec
from hypothesis import HealthCheck, settings

from railwright import api

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache_of_the_test_run(tmp_path_factory):
    """Keeps snapshots of evidence out of the real home, also in the commands that tests start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAILWRIGHT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of outside checks and published samples, which is not part of this repository."""
    folder = os.environ.get("RAILWRIGHT_SHARED")
    if not folder or not Path(folder).is_dir():
        missing("Set RAILWRIGHT_SHARED to the folder with the outside checks and samples.")
    return Path(folder)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A whole build of 8 GB300 racks. Tests only read it."""
    folder = tmp_path_factory.mktemp("built")
    assert api.build(write_spec(folder, **GB300, racks=8), folder / "out").ok
    return folder / "out"
