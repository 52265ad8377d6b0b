import subprocess
import sys

import numpy as np
import pytest

from crawler.content.similarity import minhash
from tests.support.pages_of_prose import chinese, edited, prose
from tests.support.runs import ROOT


def random_shingles(count, seed=0):
    return np.random.default_rng(seed).integers(0, 2**32, count, np.uint32)


def estimate(first, second):
    return minhash.similarity(sum(map(int.__eq__, minhash.text_signature(first), minhash.text_signature(second))))


def test_every_batch_of_a_long_page_counts(monkeypatch):
    shingles = random_shingles(5000)
    in_batches = minhash.signature(shingles)
    monkeypatch.setattr(minhash, "_BATCH_SHINGLES", len(shingles))
    assert minhash.signature(shingles) == in_batches


def test_stored_signatures_stay_valid():
    assert minhash.text_signature(" ".join("abcdefghijklmnopqrstuvwxyz"))[:8].hex() == "234722d43142816d"


@pytest.mark.parametrize("text", ["", " \n ", "Only a few words here", "again " * 100, "again " * 5000])
def test_too_little_text_matches_nothing(text):
    assert minhash.text_signature(text) is None


def test_similarity_follows_the_text():
    story, chapter = prose(1, 600), chinese(1, 600)
    assert estimate(story, story.upper().replace(" ", "\n")) == 1
    assert estimate(story, edited(story, 4)) > 0.85
    assert estimate(story, prose(2, 600)) < 0.05
    assert estimate(chapter, "新" + chapter[:300] + "改" + chapter[301:]) > 0.85
    assert estimate(chapter, chinese(2, 600)) < 0.05


@pytest.mark.parametrize("threshold", [0.65, 0.8, 0.9])
def test_bands_find_pairs_at_the_threshold(threshold):
    extra = round(200 * (1 - threshold) / 2)
    found = 0
    for seed in range(200):
        pool = random_shingles(200, seed)
        ours, theirs = (minhash.bands(minhash.signature(part), threshold) for part in (pool[extra:], pool[:-extra]))
        found += bool(set(ours) & set(theirs))
    assert found >= 180
    assert [len(band) for band in set(ours)] == [7] * 10


@pytest.mark.parametrize("threshold", [0.1, 0.5, 0.8, 0.95, 1.0])
def test_matches_needed_is_the_least_that_reaches_the_threshold(threshold):
    needed = minhash.matches_needed(threshold)
    assert minhash.similarity(needed - 1) < threshold <= minhash.similarity(needed)


def test_signing_leaves_scipy_out_and_datasketch_whole():
    text = " ".join(f"word{letter * n}" for letter in "abcdef" for n in range(9))
    code = (
        "import sys; from crawler.content.similarity.minhash import text_signature;"
        f"print(text_signature({text!r}).hex(), 'scipy' in sys.modules); from datasketch import MinHashLSH"
    )
    printed = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert printed.split() == [minhash.text_signature(text).hex(), "False"]
