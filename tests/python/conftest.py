import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    folder = os.environ.get("TANGLEWOOD_DATA")
    if not folder:
        pytest.skip("TANGLEWOOD_DATA does not name the folder of real data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def device():
    """The device under test, as both torch and boosting name it."""
    return os.environ.get("TANGLEWOOD_TEST_DEVICE", "cpu")
