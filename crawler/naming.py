"""`python -m crawler.naming SEEDS` prints a name for a crawl of these seeds, so that other seeds get another crawl."""

import hashlib
import re
import sys
from pathlib import Path

from crawler.content.seeds import seed_url
from crawler.content.urls import split_credentials

_MAX_LABEL_CHARS = 60


def name_for(seeds: str) -> str:
    """The host, for one site's front page. Anything else gets a label and a hash."""
    seeds = seeds.strip()
    if len(seeds) < 256 and Path(seeds).is_file():
        label, identity = Path(seeds).stem, str(Path(seeds).resolve())
    else:
        urls = sorted({split_credentials(url)[0] for part in seeds.split(",") if (url := seed_url(part.strip()))})
        places = [url.partition("://")[2].rstrip("/") for url in urls]
        label, identity = places[0].partition("/")[0] if places else "web", " ".join(places)
    plain = re.sub(r"[^\w.-]+", "-", label).strip(".-")[:_MAX_LABEL_CHARS] or "web"
    return plain if plain == identity else f"{plain}-{hashlib.sha256(identity.encode()).hexdigest()[:6]}"


if __name__ == "__main__":
    print(name_for(sys.argv[1]))
