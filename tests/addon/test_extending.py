"""The examples and names of docs/extending.md, taken from the page itself."""

import pkgutil
import re
import sys

from tests.support.runs import ROOT
from tests.support.web import file, page

MANUAL = (ROOT / "docs" / "extending.md").read_text()


def save_examples(cli):
    for code, name in re.findall(r"```python\n(# (\S+)\n.*?)```", MANUAL, re.DOTALL):
        (cli.folder / name).write_text(code)


def test_the_subclass_adds_its_field(web, cli):
    save_examples(cli)
    site = web.site({"/": page("home", "/notes", "/missing", body="<h1>Tides</h1>"), "/notes": file("Plain text")})
    run = cli.run("crawl", "headings", feed=True, seeds=site.url(), SPIDER_MODULES="headings", DOWNLOAD_DELAY=0)
    assert [item["headings"] for item in run.items] == [["Tides"], [], []]


def test_the_script_gets_the_items_and_hears_of_a_bad_start(web, cli):
    save_examples(cli)
    site = web.site({"/": page("home")})
    assert cli.spawn(sys.executable, "run.py", site.url()).wait().stdout == f"{site.url()} home\n"
    assert "could not start: No usable seed" in cli.spawn(sys.executable, "run.py", "not a URL").wait(1).stderr


def test_every_public_name_can_be_imported():
    names = re.findall(r"`(crawler\.[\w.]+)`", MANUAL.partition("## Public names")[2])
    assert len(names) == 12 and all(map(pkgutil.resolve_name, names))
