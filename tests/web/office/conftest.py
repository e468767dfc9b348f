import pytest

from staff import signed_in
from stations import running


@pytest.fixture
def box(tmp_path):
    """One that asks for a sign-in."""
    with running(tmp_path / "box", demo=False) as started:
        yield started


@pytest.fixture
def ama(box):
    """Its administrator's browser."""
    return signed_in(box)
