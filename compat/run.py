"""Runs Scrapy's own tests on stock Scrapy and on ours, and fails unless they differ as differences.toml says."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = HERE.parent / ".compat"
NEEDS = WORK / "needs"
SCRAPY = version("scrapy")
SOURCE = WORK / f"scrapy-{SCRAPY}"

# With their own dependencies, as pip would otherwise add a second pytest in front of the environment's.
PACKAGES = "decorator pexpect psutil ptyprocess pyftpdlib pytest-rerunfailures pytest-timeout pytest-twisted"
CRAWL_TESTS = """
    closespider contracts core_scraper crawl downloaderslotssettings engine engine_close_spider engine_download
    engine_loop engine_stop_download_bytes engine_stop_download_headers logformatter pipeline_crawl pipelines
    request_attribute_binding request_cb_kwargs request_left scheduler_base signals spider_crawl spider_sitemap
    spider_start spidermiddleware_httperror spidermiddleware_output_chain spidermiddleware_process_start
"""
# Each suite's test modules, and what of ours it tries.
SUITES = {"handler": ("downloader_handler_twisted_http11", "handler"), "crawl": (CRAWL_TESTS, "addon")}
# Some tests name real hosts, so all run where there is only loopback.
OFFLINE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]

Outcomes = dict[str, str]


def pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments], check=True)


def fetch() -> None:
    if not NEEDS.exists():
        pip("install", "--no-deps", "--target", NEEDS, *PACKAGES.split())
    if not SOURCE.exists():
        pip("download", "--no-deps", "--no-binary", "scrapy", "--dest", WORK, f"scrapy=={SCRAPY}")
        with tarfile.open(WORK / f"{SOURCE.name}.tar.gz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
            # Without the package itself, so that the tests import the installed one.
            archive.extractall(WORK, [each for each in archive if not each.name.startswith(f"{SOURCE.name}/scrapy/")])


def run(suite: str, using: str, *, reuse: bool = False) -> Outcomes:
    outcomes = WORK / f"{SCRAPY}-{suite}-{using}.json"
    if not (reuse and outcomes.exists()):
        log = outcomes.with_suffix(".log")
        print(f"{suite}: running with {using}, into {log.relative_to(HERE.parent)}", flush=True)
        partial = outcomes.with_suffix(".part")  # an interrupted run must not be reused
        command = [sys.executable, "-m", "pytest", "-p", "compat_plugin", f"--using={using}", f"--outcomes={partial}"]
        command += ["-q", "--tb=short", "--timeout=60", "-m", "not requires_internet"]
        # The suite makes every warning an error, so a newer w3lib or pytest would fail tests both ways.
        command += ["-W", "default", "-W", "error::scrapy.exceptions.ScrapyDeprecationWarning"]
        command += [f"tests/test_{name}.py" for name in SUITES[suite][0].split()]
        environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        environment["PYTHONPATH"] = os.pathsep.join(map(str, (SOURCE, HERE, HERE.parent, NEEDS)))
        with log.open("w") as output:
            ended = subprocess.run(OFFLINE + command, cwd=SOURCE, env=environment, stdout=output, stderr=output)
        if ended.returncode not in (0, 1) or not partial.exists():
            sys.exit(f"The tests did not run to their end: see {log}")
        partial.replace(outcomes)
    return dict(json.loads(outcomes.read_text()))


def surprises(stock: Outcomes, ours: Outcomes, deliberate: set[str]) -> list[str]:
    differing = {test for test in stock.keys() | ours.keys() if stock.get(test) != ours.get(test)}
    unlisted = [f"{test}: {stock.get(test)} on stock, {ours.get(test)} on ours" for test in differing - deliberate]
    return sorted(unlisted) + [f"{test}: listed, but does not differ" for test in sorted(deliberate - differing)]


def deliberate_differences(suite: str) -> set[str]:
    groups = tomllib.loads((HERE / "differences.toml").read_text()).get(suite, [])
    return {f"tests/{test}" for group in groups for test in group["tests"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=SUITES, help="run only this one")
    parser.add_argument("--reuse-stock", action="store_true", help="keep the last results of stock Scrapy")
    options = parser.parse_args()
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.run([*OFFLINE, "true"]).returncode:
        sys.exit("Scrapy's tests name real hosts. To keep them off the network, `unshare -rn` and `ip` must work.")
    fetch()
    status = 0
    for suite in [options.suite] if options.suite else SUITES:
        stock = run(suite, "stock", reuse=options.reuse_stock)
        ours = run(suite, SUITES[suite][1])
        deliberate = deliberate_differences(suite)
        on_stock, on_ours = (list(each.values()).count("passed") for each in (stock, ours))
        print(f"{suite}: {on_stock} pass on stock and {on_ours} on ours; {len(deliberate)} differences are deliberate")
        for line in surprises(stock, ours, deliberate):
            print(f"  {line}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
