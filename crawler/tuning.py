"""Sets the process up for a crawl. The add-on does not: the process is not its own."""

import os


def tune_imports() -> None:
    """Before numpy is imported. Nothing here multiplies dense matrices, and the idle threads of its BLAS spin."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
