"""Runs the crawler's command line as a user would, in a folder of the test's own."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.support.forking import Forked

ROOT = Path(__file__).parents[2]
NO_WAITING = {"DOWNLOAD_DELAY": 0, "POLITENESS_LATENCY_FACTOR": 0}
_PATIENCE_SECONDS = 90  # only ever reached by a test that fails


class Run:
    def __init__(self, argv, folder, name, feed=None, env=None, **options):
        self.feed, self._out, self._err = feed, folder / f"{name}.out", folder / f"{name}.err"
        is_plain = argv[1:2] == ["-m"] and not options and set(env or ()) <= {"SCRAPY_SETTINGS_MODULE"}
        inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        env = inherited | {"PYTHONPATH": str(ROOT)} | (env or {})
        with self._out.open("wb") as out, self._err.open("wb") as err:
            if is_plain and sys.platform == "linux":
                self.process = Forked(argv, env, folder, out, err)
            else:
                options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, "cwd": folder} | options
                self.process = subprocess.Popen(argv, env=env, start_new_session=True, **options)

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    @property
    def items(self):
        """The feed's whole lines."""
        data = self.feed.read_bytes() if self.feed.exists() else b""
        return [json.loads(line) for line in data.split(b"\n")[:-1]]

    @property
    def pages(self):
        return {item["url"]: item for item in self.items}

    def until(self, condition):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            ended = self.process.poll() is not None and not condition()
            assert not ended and time.monotonic() < deadline, f"It never happened. The log:\n{self.stderr}"
            time.sleep(0.01)
        return self

    def wait(self, status=0):
        self.until(lambda: self.process.poll() is not None)
        assert self.process.returncode == status, self.stderr
        return self

    def send(self, signal_number):
        self.process.send_signal(signal_number)
        return self

    def interrupt(self):
        return self.send(signal.SIGINT).wait()

    def kill(self):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        return self


class Cli:
    """Keywords in capitals are settings, and the others spider arguments. `settings` go with every command."""

    def __init__(self, folder):
        self.folder, self.settings, self._runs = folder, {}, []

    def spawn(self, *argv, feed=None, **options):
        self._runs.append(Run(list(map(str, argv)), self.folder, f"run{len(self._runs)}", feed, **options))
        return self._runs[-1]

    def start(self, *words, feed=False, popen=None, **values):
        path = self.folder / f"run{len(self._runs)}.jsonl" if feed else None
        argv = [sys.executable, "-m", "crawler", *words, *(["-o", path] if path else [])]
        for name, value in (self.settings | values).items():
            text = json.dumps(value) if isinstance(value, dict | list) else value
            argv += ["-s" if name.isupper() else "-a", f"{name}={text}"]
        return self.spawn(*argv, feed=path, **(popen or {}))

    def run(self, *words, status=0, **values):
        return self.start(*words, **values).wait(status)

    def start_crawl(self, *seeds, **values):
        """`crawl web`, with no delays unless the test sets them."""
        given = {"seeds": ",".join(map(str, seeds))} if seeds else {}
        return self.start("crawl", "web", **({"feed": True} | NO_WAITING | self.settings | given | values))

    def crawl(self, *seeds, status=0, **values):
        return self.start_crawl(*seeds, **values).wait(status)

    def close(self):
        for run in self._runs:
            run.kill()
