"""Pages that need a browser, and the processes that run them."""

import contextlib
from pathlib import Path

from tests.support.web import Answer, file, words


def app(script, head="", body=""):
    """A shell whose script is an async function's body, with `show(html)` and `get(url)` at hand."""
    helpers = (
        "const show = html => root.insertAdjacentHTML('beforeend', `<p>${html}</p>`);"
        "const get = (...given) => fetch(...given).then(reply => reply.text(), () => 'refused');"
    )
    shell = f"<!doctype html><title>App</title>{head}<body><div id=root></div>{body}"
    return f"{shell}<script>{helpers} (async () => {{ {script} }})().catch(show)</script>"


def showing(seed, *links):
    anchors = " ".join(f'<a href="{link}">link</a>' for link in links)
    return app(f"show(`{words(seed)} {anchors}`)")


def script(source, **headers):
    return Answer(source, headers={"Content-Type": "text/javascript", **headers})


def robots(*forbidden):
    return file("User-agent: *\n" + "".join(f"Disallow: {path}\n" for path in forbidden))


def processes_of(folder):
    """The command lines, by id, of the live processes that work in a test's own folder."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (entry / "cwd").readlink() == folder and (command := (entry / "cmdline").read_text()):
                found[int(entry.name)] = command.replace("\0", " ")
    return found
