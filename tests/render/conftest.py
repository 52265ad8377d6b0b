import pytest

from tests.support.chromium import need_chromium


@pytest.fixture
def cli(cli):
    need_chromium()
    return cli
