import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real operations, labels and predictions, which the licence keeps out of git."""
    folder = os.environ.get("MMRESWVL_DATA")
    if not folder:
        pytest.skip("MMRESWVL_DATA is not set")
    return Path(folder).resolve()
