import pytest

from tests.support.chat import Harness
from tests.support.dialects import TRANSLATED


@pytest.fixture(params=list(TRANSLATED))
def dialect(request):
    return request.param


@pytest.fixture
def harness(proxy, model, dialect):
    with Harness(proxy.url, model, dialect=dialect) as client:
        yield client
