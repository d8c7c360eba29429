import shutil
from pathlib import Path

import pytest


@pytest.fixture
def kept(tmp_path):
    """A copy, since opening a database may migrate it."""
    return shutil.copytree(Path(__file__).parent / "0.1.0", tmp_path / "kept")
