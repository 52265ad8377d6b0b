"""MinHash signatures, made by datasketch and cut to 8 bits a value, and the bands under which they are indexed."""

import importlib.util
import math
import operator
import sys
from functools import cache
from hashlib import shake_128
from typing import Any

import numpy as np
from xxhash import xxh3_64_digest

from crawler.content.similarity.shingles import Hashes, shingle

SIGNATURE_BYTES = 128
MIN_SHINGLES = 10
BANDS = 10

# Factors and offsets. Stored signatures depend on them, so they come from a standard hash and not a random generator.
_PERMUTATIONS = np.zeros((2, SIGNATURE_BYTES), np.uint32)
_PERMUTATIONS[0] = np.frombuffer(shake_128(b"minhash").digest(4 * SIGNATURE_BYTES), "<u4") | 1

_BATCH_SHINGLES = 2048  # datasketch takes 1 KB for each shingle of a batch
_CHANCE = 1 / 256
_WANTED_RECALL = 0.94


def signature(shingles: Hashes) -> bytes | None:
    """None when there is too little to compare: empty pages must match nothing."""
    distinct = list(set(shingles.tolist()))
    if len(distinct) < MIN_SHINGLES:
        return None

    # Shingles are hashes already, and `operator.index` is the cheapest way to pass one on unchanged.
    minhash = _minhash_class()(hashfunc=operator.index, permutations=_PERMUTATIONS, scheme="affine32")
    for start in range(0, len(distinct), _BATCH_SHINGLES):
        minhash.update_batch(distinct[start : start + _BATCH_SHINGLES])
    return bytes(minhash.digest().astype(np.uint8))


@cache
def _minhash_class() -> Any:
    """datasketch's MinHash, without the rest of its package: that imports SciPy, which takes a second and 50 MB."""
    if "datasketch" in sys.modules or (spec := importlib.util.find_spec("datasketch")) is None:
        return importlib.import_module("datasketch").MinHash
    sys.modules["datasketch"] = importlib.util.module_from_spec(spec)
    try:
        return importlib.import_module("datasketch.minhash").MinHash
    finally:
        # So that a project's own `import datasketch` gets the whole package.
        for name in [name for name in sys.modules if name.partition(".")[0] == "datasketch"]:
            del sys.modules[name]


def text_signature(text: str) -> bytes | None:
    """The signature of plain text, however its lines are wrapped."""
    shingles = shingle([text.replace("\n", " ")])
    return signature(shingles.hashes[shingles.whole])


def bands(signature: bytes, threshold: float) -> list[bytes]:
    """Keys of 7 bytes, of which two pages as alike as the threshold share one about 95 times in 100."""
    rows = band_rows(threshold)
    return [xxh3_64_digest(signature[band * rows : (band + 1) * rows], band)[:7] for band in range(BANDS)]


@cache
def band_rows(threshold: float) -> int:
    """The longest bands that give the wanted recall. Under three rows, unrelated pages would crowd each band."""
    agreement = _agreement(threshold)
    lengths = range(3, SIGNATURE_BYTES // BANDS + 1)
    return max((rows for rows in lengths if 1 - (1 - agreement**rows) ** BANDS >= _WANTED_RECALL), default=3)


def matches_needed(threshold: float) -> int:
    """The least number of equal bytes whose `similarity` reaches the threshold."""
    return math.ceil(SIGNATURE_BYTES * _agreement(threshold) - 1e-9)


def similarity(equal_bytes: int) -> float:
    """The estimated Jaccard similarity, allowing for bytes that are equal by chance."""
    return max(0.0, (equal_bytes / SIGNATURE_BYTES - _CHANCE) / (1 - _CHANCE))


def _agreement(jaccard: float) -> float:
    return jaccard + (1 - jaccard) * _CHANCE
