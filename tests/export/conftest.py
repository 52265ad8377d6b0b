import argparse

import pytest
from scrapy.settings import Settings

from crawler.commands.export import Command


@pytest.fixture
def export(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, and gives its status and its messages."""
    monkeypatch.chdir(tmp_path)

    def run(*argv, **settings):
        command, parser = Command(), argparse.ArgumentParser()
        command.settings = Settings(settings)
        command.add_options(parser)
        opts, rest = parser.parse_known_args(argv)
        command.process_options(rest, opts)
        command.run(rest, opts)
        return command.exitcode, capsys.readouterr().err

    return run
