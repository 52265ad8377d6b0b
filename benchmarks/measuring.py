"""Runs a command and reads what it cost. Linux only, since memory is read from /proc."""

import contextlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import redis
from environment import child_environment
from generated_web import free_port

NO_DELAYS = {"DOWNLOAD_DELAY": 0, "POLITENESS_LATENCY_FACTOR": 0}


@dataclass
class Cost:
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0
    peak_mb: float = 0.0
    resident_mb: list[float] = field(default_factory=list)  # sampled evenly


def crawler_command(*words: object, **settings: object) -> list[str]:
    return [sys.executable, "-m", "crawler", *map(str, words), *setting_flags(settings)]


def setting_flags(settings: Mapping[str, object]) -> list[str]:
    return [f"--set={name}={value}" for name, value in settings.items()]


def measure(command: Sequence[str], folder: Path, good_statuses: Sequence[int] = (0,)) -> Cost:
    cost, began, log = Cost(), time.monotonic(), folder / "log"
    with log.open("wb") as output:
        child = subprocess.Popen(command, cwd=folder, env=child_environment(), stdout=output, stderr=output)
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        # Not ru_maxrss, which also counts this process's memory at the time of the fork.
        if sizes := re.findall(r"Vm(?:HWM|RSS):\s+(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
            cost.peak_mb = int(sizes[0]) / 1024
            cost.resident_mb.append(int(sizes[1]) / 1024)
        time.sleep(0.02)
    child.returncode = os.waitstatus_to_exitcode(ended[1])
    if child.returncode not in good_statuses:
        raise SystemExit(f"{' '.join(command)} failed:\n{log.read_text()[-2000:]}")
    cost.cpu_seconds, cost.wall_seconds = ended[2].ru_utime + ended[2].ru_stime, time.monotonic() - began
    return cost


def count_lines(folder: Path, pattern: str = "pages*.jsonl") -> int:
    total = 0
    for path in folder.glob(pattern):
        with path.open("rb") as lines:
            total += sum(1 for _ in lines)
    return total


@dataclass
class Redis:
    url: str

    def info(self, section: str) -> dict[str, float]:
        with redis.Redis.from_url(self.url, protocol=2) as client:
            return dict(client.info(section))

    def cpu_seconds(self) -> float:
        used = self.info("cpu")
        return float(used["used_cpu_sys"] + used["used_cpu_user"])


@contextlib.contextmanager
def running_redis(folder: Path) -> Iterator[Redis]:
    port = free_port()
    options = [
        "--bind",
        "127.0.0.1",
        "--port",
        str(port),
        "--appendonly",
        "yes",
        "--save",
        "",
        "--logfile",
        "redis.log",
    ]
    with subprocess.Popen(["redis-server", *options], cwd=folder) as process:
        try:
            server = Redis(f"redis://127.0.0.1:{port}/0")
            for _ in range(100):
                with contextlib.suppress(redis.ConnectionError):
                    server.cpu_seconds()
                    break
                time.sleep(0.1)
            yield server
        finally:
            process.kill()
