from pathlib import Path

import pytest


@pytest.fixture
def shared_data():
    """The folder of public images beside the checkout; tests that need it skip without it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no ../shared/data folder")
    return folder
