"""From the folders that a user names to the archives in them."""

import os
from collections.abc import Sequence
from pathlib import Path

from crawler.archive.reader import archive_files
from crawler.config import Config
from crawler.errors import InputError


def archive_folders(config: Config, given: Sequence[str | Path] = ()) -> list[Path]:
    """Each may be a worker's CRAWL_DIR, the crawl's folder in it, or a folder of WARC files."""
    if not given:
        return [_find(config, config.crawl_dir, [config.archive_folder])]
    below = config.archive_folder.relative_to(config.crawl_dir)
    folders = [Path(each).expanduser() for each in given]
    found = [_find(config, folder, [folder / below, folder / below.name, folder]) for folder in folders]
    return list({folder.resolve(): folder for folder in found}.values())


def _find(config: Config, folder: Path, places: list[Path]) -> Path:
    try:
        for place in places:
            if place.is_dir():
                os.listdir(place)  # `glob` takes a folder that it may not read for an empty one
            if archive_files(place):
                return place
        # A worker that has fetched nothing yet, or a shard that owns no site, has the folder but no file in it.
        for place in places:
            if place.name == config.archive_folder.name and place.is_dir():
                return place
        others = sorted(path.parent.name for path in folder.glob(f"*/{config.archive_folder.name}"))
        if folder.is_file():
            raise InputError(f"{folder} is a file: name the folder that holds the WARC files")
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}") from error
    hint = f"; -s CRAWL_NAME= can name {', '.join(others)}" if others else ""
    raise InputError(f"There is no archive of the crawl {config.crawl_name!r} in {folder}{hint}")
