import pytest

from tests.steering.talk import Talk


@pytest.fixture
def talk(harness):
    return Talk(harness)
