"""Reads an archive with another project's reader."""

from warcio.archiveiterator import ArchiveIterator


def archived(folder):
    """The type, URL and payload of every record."""
    records = []
    for path in sorted(folder.rglob("*.warc.gz")):
        with path.open("rb") as stream:
            for record in ArchiveIterator(stream, check_digests="raise"):
                body = record.content_stream().read()
                records.append((record.rec_type, record.rec_headers.get("WARC-Target-URI"), body))
    return records
