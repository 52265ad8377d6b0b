"""Sets Python's collector and the C allocator up for a crawl. Only our own commands do: they own the process."""

import contextlib
import ctypes
import gc
import sys

_GC_THRESHOLDS = (20_000, 20, 20)
# glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD. It would give each page's memory back, and fault it in again.
_MALLOC_OPTIONS = {-1: 32 << 20, -3: 4 << 20}


def tune_memory() -> None:
    gc.set_threshold(*_GC_THRESHOLDS)
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError, OSError):
            for option, value in _MALLOC_OPTIONS.items():
                ctypes.CDLL(None).mallopt(option, value)
