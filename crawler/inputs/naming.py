"""Run as a module with SEEDS, it prints a name for their crawl, so that other seeds get another crawl."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from crawler.content.urls import host_of, split_credentials
from crawler.errors import InputError
from crawler.inputs.seeds import read_seeds

_MAX_LABEL_CHARS = 60


def name_for(seeds: str) -> str:
    """The host, for one site's front page. Anything else gets a label and a hash."""
    path = os.path.expanduser(seeds.strip())
    if os.path.exists(path) and not os.path.isdir(path):
        # Lines may be added to a file, but one that is filled with other sites is another crawl.
        first = next(_urls(seeds), None) if os.path.isfile(path) else None  # reading would empty a pipe
        label, identity = Path(path).stem, f"{Path(path).resolve()} {first and host_of(first)}"
    else:
        places = sorted({split_credentials(url)[0].partition("://")[2].rstrip("/") for url in _urls(seeds)})
        label, identity = places[0].partition("/")[0] if places else "web", " ".join(places)
    plain = re.sub(r"[^\w.-]+", "-", label).strip(".-")[:_MAX_LABEL_CHARS] or "web"
    return plain if plain == identity else f"{plain}-{hashlib.sha256(identity.encode()).hexdigest()[:6]}"


def _urls(seeds: str) -> Iterator[str]:
    """What is wrong with them is for the crawl to report."""
    with suppress(InputError):
        yield from read_seeds(seeds, lambda problem: None)


if __name__ == "__main__":
    print(name_for(sys.argv[1]))
