import pytest
from support.api import Server


@pytest.fixture
def server(lab):
    return Server(lab)


@pytest.fixture
def api(server):
    return server.api
