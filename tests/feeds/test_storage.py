import gzip
import json
import os
import resource
import threading
from xml.etree import ElementTree

import pytest

from crawler.feeds.exporters import CsvExporter, JsonLinesExporter, XmlExporter
from crawler.feeds.storage import LocalFeedStorage


def open_feed(path, **options):
    return LocalFeedStorage(str(path), feed_options={"format": "jsonlines", **options}).open(None)


@pytest.mark.parametrize(
    ("before", "kept"),
    [
        (b"", b""),
        (b'{"a":1}\n', b'{"a":1}\n'),
        (b'{"a":1}\n{"a":', b'{"a":1}\n'),
        (b'{"a":1}\n{"a":2}', b'{"a":1}\n{"a":2}\n'),
        (b'{"a":"\xc3', b""),
        (b'{"a":1}\n\0\0\0', b'{"a":1}\n'),
        pytest.param(b'{}\n{"a":"' + b"x" * 200_000, b"{}\n", id="long"),
        (b"my notes", b"my notes\n"),
    ],
)
def test_only_a_torn_last_line_is_cut(tmp_path, before, kept):
    path = tmp_path / "pages.jsonl"
    path.write_bytes(before)
    open_feed(path).close()
    assert path.read_bytes() == kept


def test_a_postprocessed_feed_is_left_alone_and_overwrite_overwrites(tmp_path):
    path = tmp_path / "pages.jsonl.gz"
    path.write_bytes(packed := gzip.compress(b"{}\n", mtime=0))
    open_feed(path, postprocessing=["scrapy.extensions.postprocessing.GzipPlugin"]).close()
    assert path.read_bytes() == packed
    open_feed(path, overwrite=True).close()
    assert path.read_bytes() == b""


def test_a_line_torn_by_another_worker_does_not_spoil_the_next(tmp_path):
    path = tmp_path / "new" / "pages.jsonl"
    with open_feed(path) as feed:
        feed.write(b'{"a":1}\n')
        feed.flush()
        with path.open("ab") as killed:
            killed.write(b'{"b":')
        feed.write(b'{"a":2}\n')
    assert path.read_bytes() == b'{"a":1}\n{"a":2}\n'


def test_writers_that_share_a_file_leave_whole_lines(tmp_path):
    path = tmp_path / "pages.jsonl"

    def append(letter):
        for _ in range(5):
            with open_feed(path) as feed:
                for _ in range(10):
                    feed.write(b'{"a":"%b"}\n' % (letter * 40_000))

    writers = [threading.Thread(target=append, args=(letter,)) for letter in (b"x", b"y")]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert sorted(json.loads(line)["a"][0] for line in path.read_bytes().splitlines()) == ["x"] * 50 + ["y"] * 50


def test_a_failed_write_leaves_no_half_line(tmp_path):
    path = tmp_path / "pages.jsonl"
    path.write_bytes(b"{}\n")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with open_feed(path) as feed:
        feed.write(b'{"a":1}\n')
        resource.setrlimit(resource.RLIMIT_FSIZE, (6, limits[1]))
        try:
            with pytest.raises(OSError, match=r"pages\.jsonl"):
                feed.flush()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == b"{}\n"


def test_a_pipe_is_a_feed():
    reading, writing = os.pipe()
    storage = LocalFeedStorage(f"/dev/fd/{writing}", feed_options={"format": "jsonl"})
    feed = storage.open(None)
    JsonLinesExporter(feed).export_item({"a": 1})
    storage.store(feed)
    os.close(writing)
    with open(reading, "rb") as pipe:
        assert pipe.read() == b'{"a":1}\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_appending_to_csv_follows_its_header(tmp_path, caplog, encoding):
    path = tmp_path / "pages.csv"
    for item in ({"a": 1, "b": 2}, {"b": 4, "a": 3}, {"b": 6, "c": 7}):
        with open_feed(path, format="csv", encoding=encoding) as feed:
            exporter = CsvExporter(feed, encoding=encoding)
            exporter.export_item(item)
            exporter.finish_exporting()
    assert path.read_text(encoding) == "a,b\n1,2\n3,4\n,6\n"
    assert "no column for c" in caplog.text


def test_appending_to_xml_continues_the_document(tmp_path):
    path = tmp_path / "pages.xml"
    for number in range(3):
        with open_feed(path, format="xml") as feed:
            exporter = XmlExporter(feed)
            exporter.start_exporting()
            exporter.export_item({"a": number})
            exporter.finish_exporting()
    assert [item.findtext("a") for item in ElementTree.parse(path).getroot()] == ["0", "1", "2"]
