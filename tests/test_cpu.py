import os
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from crawler import cpu, tuning
from crawler.content.html.document import parse_html
from crawler.policy.waste.site import Detectors, SiteJudge
from tests.support.web import words

SKYLAKE, ICE_LAKE, NO_AVX512 = "avx2 avx512f avx512bw", "avx2 avx512f avx512_vbmi2", "sse2 avx2"


@pytest.fixture
def run_on(tmp_path, monkeypatch):
    def choose(flags):
        if flags is not None:
            cpu._CPU_INFO.write_text(f"processor\t: 0\nflags\t\t: fpu {flags}\n")
        cpu.slows_for_avx512.cache_clear()

    monkeypatch.setattr(cpu, "_CPU_INFO", tmp_path / "cpuinfo")
    yield choose
    cpu.slows_for_avx512.cache_clear()


@pytest.mark.parametrize(
    ("flags", "disabled"), [(SKYLAKE, "X86_V4"), (ICE_LAKE, None), (NO_AVX512, None), (None, None)]
)
def test_numpy_goes_without_avx512_only_where_it_slows_the_clock(run_on, monkeypatch, flags, disabled):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(tuning.gc, "set_threshold", lambda *_: None)
    run_on(flags)
    tuning.tune_imports()
    assert os.environ.get("NPY_DISABLE_CPU_FEATURES") == disabled


@pytest.mark.parametrize("pages", [1, 30])
@pytest.mark.parametrize(("writer", "reader"), [(SKYLAKE, NO_AVX512), (NO_AVX512, SKYLAKE)])
def test_a_sites_state_passes_between_workers_on_different_processors(run_on, pages, writer, reader):
    judge = SiteJudge("a.test", Detectors())
    for number in range(pages):
        url = f"http://a.test/{number}"
        judge.observe(url, None, 200, parse_html(f"<p>{words(number)}".encode(), url), [])
    run_on(writer)
    saved = judge.dump()
    run_on(reader)
    assert zlib.decompress(SiteJudge("a.test", Detectors(), saved).dump()[1:]) == zlib.decompress(saved[1:])


def test_searches_go_without_avx512_where_it_slows_the_clock():
    program = """
import crawler.cpu, stringzilla
crawler.cpu.slows_for_avx512 = lambda: True
from crawler.content.scanning import find
assert set(stringzilla.__capabilities__) <= {"serial", "haswell"}
print(find(b"a" * 200 + b"bc", b"bc"))
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parents[1]) == b"200\n"
