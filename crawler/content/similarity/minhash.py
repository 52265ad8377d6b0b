"""MinHash signatures, equal to datasketch's "affine32" scheme and cut to 8 bits a value, and their index bands."""

import math
from functools import cache
from hashlib import shake_128

import numpy as np
from xxhash import xxh3_64_digest

from crawler.content.similarity.shingles import Hashes, distinct, shingle

SIGNATURE_BYTES = 128
MIN_SHINGLES = 10
BANDS = 10

# Drawn from a standard hash, since stored signatures must outlive numpy's random generators.
# Their offsets are zero: the shingles are well mixed already, and adding would cost a third more.
PERMUTATIONS = np.zeros((2, SIGNATURE_BYTES), np.uint32)
PERMUTATIONS[0] = np.frombuffer(shake_128(b"minhash").digest(4 * SIGNATURE_BYTES), "<u4") | 1

_FACTORS = PERMUTATIONS[0, :, np.newaxis]
_HALF, _MURMUR_SHIFT = np.uint32(16), np.uint32(13)
_MURMUR_FACTORS = np.uint32(0x85EBCA6B), np.uint32(0xC2B2AE35)
_BATCH_SHINGLES = 2048
_CHANCE = 1 / 256
_WANTED_RECALL = 0.94


def signature(shingles: Hashes) -> bytes | None:
    """None when there is too little to compare: empty pages must match nothing."""
    # The first few nearly always settle it, without sorting them all.
    if len(set(shingles[: 2 * MIN_SHINGLES].tolist())) < MIN_SHINGLES and len(distinct(shingles)) < MIN_SHINGLES:
        return None
    mixed = _murmur_finish(shingles)
    with np.errstate():
        # With its usual buffers, numpy would copy each factor a thousand times instead of broadcasting it.
        np.setbufsize(16)
        least = _least(mixed[:_BATCH_SHINGLES])
        for start in range(_BATCH_SHINGLES, len(mixed), _BATCH_SHINGLES):
            np.minimum(least, _least(mixed[start : start + _BATCH_SHINGLES]), out=least)
    return least.astype(np.uint8).tobytes()


def _least(mixed: Hashes) -> Hashes:
    products = (_FACTORS * mixed).ravel()
    # Quicker than reducing along an axis.
    least: Hashes = np.minimum.reduceat(products, np.arange(0, len(products), len(mixed)))
    return least


def _murmur_finish(hashes: Hashes) -> Hashes:
    mixed: Hashes = hashes ^ (hashes >> _HALF)
    mixed *= _MURMUR_FACTORS[0]
    mixed ^= mixed >> _MURMUR_SHIFT
    mixed *= _MURMUR_FACTORS[1]
    mixed ^= mixed >> _HALF
    return mixed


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
