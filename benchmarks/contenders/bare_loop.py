"""The limit: fetches every page from a known list, one connection a site, and neither parses nor saves it."""

import asyncio
import sys
from pathlib import Path
from urllib.parse import urlsplit

import uvloop


async def fetch_site(seed: str, pages: int) -> list[str]:
    site = urlsplit(seed)
    reader, writer = await asyncio.open_connection(site.hostname, site.port)
    for page in range(pages):
        writer.write(f"GET /articles/{page}.html HTTP/1.1\r\nHost: {site.netloc}\r\n\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(head.rpartition(b"Content-Length:")[2]))
    writer.close()
    return [f'"{site.netloc}/{page}"\n' for page in range(pages)]


async def main() -> None:
    sites = await asyncio.gather(
        *(fetch_site(seed, int(sys.argv[1])) for seed in Path("seeds.txt").read_text().split())
    )
    Path("pages.jsonl").write_text("".join(line for lines in sites for line in lines))


uvloop.run(main())
