"""The one thing that the crawler needs to know about its processor."""

import contextlib
from functools import cache
from pathlib import Path

_CPU_INFO = Path("/proc/cpuinfo")


@cache
def slows_for_avx512() -> bool:
    """Skylake and Cascade Lake lower their clock by a quarter at one such instruction.

    It stays low for as long as memory is being copied, so one use now and then slows a whole crawl.
    """
    with contextlib.suppress(OSError), _CPU_INFO.open() as info:
        flags = next((line.split() for line in info if line.startswith("flags")), [])
        return "avx512f" in flags and "avx512_vbmi2" not in flags
    return False
