"""Text as arrays of hashes: words, shingles of four words, and chunks of shingles. Nothing here loops over words."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint32]
Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]

SHINGLE_WORDS = 4
MAX_TEXT_CHARACTERS = 1_000_000

_IS_WORD_BYTE = np.array([byte >= 0x80 or chr(byte).isalnum() for byte in range(256)])
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_BIT_6_OF_EACH_BYTE = np.uint64(0x4040404040404040)
_ODD_64 = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_PLACE_FACTORS = np.uint32(0x9E3779B1), np.uint32(0x85EBCA77), np.uint32(0xC2B2AE3D)
_CHUNK_ANCHOR_BELOW = np.uint32(1 << 28)  # one shingle in 16
_ONE, _FOLD_64, _FOLD_32 = np.uint64(1), np.uint64(29), np.uint32(15)
_HIGH_HALF = int(sys.byteorder == "little")
_NEWLINE = ord("\n")

# Characters beyond ASCII, told apart by the first two bytes of their UTF-8.
_PUNCTUATION, _UNSPACED = 1, 2
_KINDS = np.zeros(1 << 16, np.uint8)
for _first, _last, _kind in (
    (0xC280, 0xC2BF, _PUNCTUATION),  # no-break space, guillemets, signs
    (0xE0B8, 0xE0BF, _UNSPACED),  # Thai, Lao, Tibetan
    (0xE180, 0xE181, _UNSPACED),  # Myanmar
    (0xE19E, 0xE19F, _UNSPACED),  # Khmer
    (0xE280, 0xE2AF, _PUNCTUATION),  # dashes, quotes, arrows, symbols
    (0xE380, 0xE380, _PUNCTUATION),  # ideographic stops and brackets
    (0xE381, 0xE9BF, _UNSPACED),  # kana and ideographs
    (0xEFBC, 0xEFBE, _UNSPACED),  # full and half widths
    (0xF0A0, 0xF0B2, _UNSPACED),  # rare ideographs
):
    _KINDS[_first : _last + 1] = _kind


class Words(NamedTuple):
    """A text's words, as arrays.

    Each array has one entry a word. In scripts without spaces each character is a word.
    """

    hashes: Hashes
    has_digit: Mask
    opens_block: Mask
    starts: Positions
    ends: Positions
    utf8: NDArray[np.uint8]


class Shingles(NamedTuple):
    """A text's shingles and chunks, as hashes.

    `hashes` has an entry for each word, of which `whole` marks those that begin a shingle.

    Chunks are runs of about 16 shingles. They are cut where the text itself says, so the same passage gives the same
    chunks wherever it stands.
    """

    words: Words
    hashes: Hashes
    whole: Mask
    reaches: tuple[Mask, ...]  # reaches[k][i]: word i + k + 1 is in the same block as word i
    chunks: Hashes
    chunk_lengths: Positions


def split_words(blocks: Sequence[str]) -> Words:
    text = "\n".join(blocks).lower()[:MAX_TEXT_CHARACTERS]
    # The padding lets eight bytes be read at any word.
    raw = f"\n{text}        ".encode("utf-8", "replace")
    utf8 = np.frombuffer(raw, np.uint8)
    starts, ends = _word_edges(utf8)
    lengths = ends - starts
    eights: NDArray[np.uint64] = np.ndarray(len(raw) - 7, "<u8", raw, strides=(1,))
    used = _FIRST_BYTES.take(lengths, mode="clip")
    head = eights[starts] & used
    tail, long = head.copy(), (lengths > 8).nonzero()[0]
    tail[long] = eights[ends[long] - 8]
    # Of the bytes in words, only digits have neither of the two top bits.
    used &= _BIT_6_OF_EACH_BYTE
    has_digit = (head | (head >> _ONE)) & used != used
    head *= _ODD_64[0]
    head ^= head >> _FOLD_64
    head += tail
    head += lengths.view(np.uint64)
    head *= _ODD_64[1]
    hashes = head.view(np.uint32)[_HIGH_HALF::2].copy()
    opens_block = np.zeros(len(starts) + 1, np.bool_)
    opens_block[starts.searchsorted((utf8 == _NEWLINE).nonzero()[0])] = True
    return Words(hashes, has_digit, opens_block[:-1], starts, ends, utf8)


def _word_edges(utf8: NDArray[np.uint8]) -> tuple[Positions, Positions]:
    """Where each word starts and ends."""
    in_word = _IS_WORD_BYTE.take(utf8)
    leads = (utf8 >= 0xC2).nonzero()[0]
    lead_bytes = utf8[leads].astype(np.intp)
    kinds = _KINDS[(lead_bytes << 8) | utf8[leads + 1]]
    afters = leads + 2 + (lead_bytes >= 0xE0) + (lead_bytes >= 0xF0)
    punctuation, unspaced = kinds == _PUNCTUATION, kinds == _UNSPACED
    in_word[leads[punctuation]] = in_word[leads[punctuation] + 1] = in_word[afters[punctuation] - 1] = False
    cut = np.zeros(len(utf8), np.bool_)
    cut[1:] = in_word[1:] != in_word[:-1]
    cut[leads[unspaced]] = cut[afters[unspaced]] = True
    return (cut & in_word).nonzero()[0], (cut[1:] & in_word[:-1]).nonzero()[0] + 1


def shingle(blocks: Sequence[str]) -> Shingles:
    """Shingles stay within a block, so that reshuffled cards give the same ones. A short block is one shingle."""
    words = split_words(blocks)
    opens = words.opens_block.copy()
    # Rows of figures run on: one at a time they would soon all have been seen.
    opens[1:] &= ~(words.has_digit[1:] & words.has_digit[:-1])
    joined = ~opens[1:]
    second = joined[:-1] & joined[1:]
    reaches = joined, second, second[:-1] & joined[2:]
    hashes = roll(words.hashes, reaches)
    whole = opens.copy()
    whole[: len(reaches[-1])] |= reaches[-1]
    cuts = (opens | (whole & (hashes < _CHUNK_ANCHOR_BELOW))).nonzero()[0]
    lengths = np.empty_like(cuts)
    lengths[:-1], lengths[-1:] = cuts[1:], len(hashes)
    chunks = np.add.reduceat(hashes, cuts, dtype=np.uint32) * _PLACE_FACTORS[0]
    return Shingles(words, hashes, whole, reaches, chunks, lengths - cuts)


def roll(word_hashes: Hashes, reaches: tuple[Mask, ...]) -> Hashes:
    """For each word, a hash of it and the next three in its block."""
    hashes = word_hashes.copy()
    for distance, (factor, reach) in enumerate(zip(_PLACE_FACTORS, reaches, strict=True), 1):
        hashes[:-distance] += word_hashes[distance:] * factor * reach
    hashes ^= hashes >> _FOLD_32
    hashes *= _PLACE_FACTORS[1]
    return hashes


def covered(chosen: Mask, reaches: tuple[Mask, ...]) -> Mask:
    """The words that are part of any of the chosen shingles."""
    words = chosen.copy()
    for distance, reach in enumerate(reaches, 1):
        words[distance:] |= chosen[:-distance] & reach
    return words


def among(hashes: Hashes, ordered: Hashes) -> Mask:
    """Which of the hashes are in a sorted array."""
    if not len(ordered):
        return np.zeros(len(hashes), np.bool_)
    found: Mask = ordered.take(ordered.searchsorted(hashes), mode="clip") == hashes
    return found
