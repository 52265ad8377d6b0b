"""Sets numpy, the collector and the C allocator up for a crawl. The add-on does not: the process is not its own."""

import contextlib
import ctypes
import gc
import os
import sys

_GC_THRESHOLDS = (20_000, 20, 20)
# glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD. It would give each page's memory back, and fault it in again.
_MALLOC_OPTIONS = {-1: 32 << 20, -3: 4 << 20}


def tune_imports() -> None:
    """Before numpy and most of the crawler are imported."""
    gc.set_threshold(*_GC_THRESHOLDS)
    # Nothing here multiplies dense matrices, and the idle threads of numpy's BLAS spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def tune_memory() -> None:
    """For `crawl` and `workers`, in this project or another."""
    gc.set_threshold(*_GC_THRESHOLDS)
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError, OSError):
            for option, value in _MALLOC_OPTIONS.items():
                ctypes.CDLL(None).mallopt(option, value)
