"""Sets numpy, the collector and the C allocator up for a crawl. The add-on does not: the process is not its own."""

import contextlib
import ctypes
import gc
import os
import sys

from crawler.cpu import slows_for_avx512

_GC_THRESHOLDS = (20_000, 20, 20)
# glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD. It would give each page's memory back, and fault it in again.
_MALLOC_OPTIONS = {-1: 32 << 20, -3: 4 << 20}


def tune_imports() -> None:
    """Before numpy and most of the crawler are imported."""
    gc.set_threshold(*_GC_THRESHOLDS)
    # Nothing here multiplies dense matrices, and the idle threads of numpy's BLAS spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if slows_for_avx512() and "NPY_ENABLE_CPU_FEATURES" not in os.environ:
        os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", "X86_V4")


def tune_memory() -> None:
    """For `crawl` and `workers`, in this project or another."""
    gc.set_threshold(*_GC_THRESHOLDS)
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError, OSError):
            for option, value in _MALLOC_OPTIONS.items():
                ctypes.CDLL(None).mallopt(option, value)
