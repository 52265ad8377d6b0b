"""Packs the crawler, with its Lua scripts and other data files, as an egg for scrapyd.

python deploy/build_egg.py [FILE]
"""

import argparse
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def build(egg: Path) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    egg.parent.mkdir(parents=True, exist_ok=True)
    # Python cannot keep bytecode inside an egg, so without this every job would compile every module.
    with zipfile.PyZipFile(egg, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writepy(ROOT / "crawler")
        for path in sorted((ROOT / "crawler").rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith("."):
                archive.write(path, path.relative_to(ROOT))
        metadata = f"Metadata-Version: 1.0\nName: {project['name']}\nVersion: {project['version']}\n"
        archive.writestr("EGG-INFO/PKG-INFO", metadata)
        archive.writestr("EGG-INFO/entry_points.txt", "[scrapy]\nsettings = crawler.settings\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, default=ROOT / "dist/crawler.egg")
    build(egg := parser.parse_args().file)
    print(egg)
