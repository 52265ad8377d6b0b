import contextlib
import io
import json

import pytest
from scrapy.cmdline import execute
from scrapy.settings import Settings


class Operator:
    """Runs a command on `cli`'s crawl, in this process to spare its start-up, and returns all that it said."""

    def __init__(self, cli):
        self._cli = cli

    def __call__(self, *words, status=0):
        settings = Settings()
        settings.setmodule("crawler.settings", "project")
        settings.setdict(self._cli.settings, "cmdline")
        said = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
        redirected = contextlib.redirect_stdout(said), contextlib.redirect_stderr(said)
        with contextlib.chdir(self._cli.folder), redirected[0], redirected[1], pytest.raises(SystemExit) as ending:
            execute(["scrapy", *words], settings)
        text = said.buffer.getvalue().decode()
        assert ending.value.code == status, text
        return text

    def json(self, *words):
        return json.loads(self(*words, "--json"))


@pytest.fixture
def operator(cli):
    return Operator(cli)
