import asyncio
import re
import signal
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
from scrapy.settings import Settings

from crawler.archive.capture import Capture
from crawler.archive.upload import Uploader
from crawler.archive.writer import ArchiveWriter
from crawler.errors import InputError
from crawler.net.s3 import client_options, make_client
from tests.net.servers import Authority
from tests.support.runs import NO_WAITING
from tests.support.web import tree

KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_REGION_NAME": "us-east-1"}
IMPATIENT = """
import crawler.net.transfer
from crawler.settings import *
crawler.net.transfer.STOPPING_PATIENCE_SECONDS = 0.2
"""


@pytest.fixture(scope="module")
def options():
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("no_proxy", "127.0.0.1")
        yield {
            "endpoint_url": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "region_name": "us-east-1",
            "aws_access_key_id": "test",
            "aws_secret_access_key": "test",
        }
    server.stop()


@pytest.fixture(scope="module")
def s3(options):
    return pytest.importorskip("boto3").client("s3", **options)


def crawl(folder, on_finished=None):
    archive = ArchiveWriter(folder, max_file_bytes=10**9, software="test", on_finished=on_finished)
    archive.write(Capture("https://example.com/", 1.0, 200, body=b"Hello"))
    return archive


def local_files(folder):
    return {f"crawls/{path.name}": path.read_bytes() for path in folder.glob("*.*")}


def stored_files(s3, bucket):
    keys = [entry["Key"] for entry in s3.list_objects_v2(Bucket=bucket)["Contents"]]
    return {key: s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}


def test_a_finished_file_is_uploaded_once_with_its_index(tmp_path, options, s3):
    s3.create_bucket(Bucket="once")
    s3.put_bucket_versioning(Bucket="once", VersioningConfiguration={"Status": "Enabled"})
    uploader = Uploader("s3://once/crawls/", options)
    crawl(tmp_path, uploader.submit).close()
    uploader.catch_up(tmp_path)
    assert asyncio.run(uploader.close()) == []
    assert stored_files(s3, "once") == local_files(tmp_path)
    assert len(s3.list_object_versions(Bucket="once")["Versions"]) == 2


def test_a_failure_is_reported_and_the_next_run_catches_up(tmp_path, options, s3, caplog):
    uploader = Uploader("s3://late/crawls", options)
    crawl(tmp_path, uploader.submit).close()
    [owed] = asyncio.run(uploader.close())
    assert "NoSuchBucket" in caplog.text and owed.name in caplog.text
    finished = local_files(tmp_path)
    assert len(finished) == 2

    s3.create_bucket(Bucket="late")
    still_open = crawl(tmp_path)
    uploader = Uploader("s3://late/crawls", options)
    uploader.catch_up(tmp_path)
    assert asyncio.run(uploader.close()) == []
    assert stored_files(s3, "late") == finished
    still_open.close()


@pytest.mark.parametrize("uri", ["bucket/prefix", "s3://", "https://bucket/", "s3://key:secret@bucket/"])
def test_a_bad_address_is_refused(uri):
    with pytest.raises(InputError, match="s3://bucket/prefix"):
        Uploader(uri, {})


def test_without_boto3_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(InputError, match="s3 extra"):
        Uploader("s3://bucket", {})


def test_a_long_run_tries_again_by_itself(tmp_path, options, s3, caplog, monkeypatch):
    monkeypatch.setattr("crawler.archive.upload.RETRY_SECONDS", 0.05)
    uploader = Uploader("s3://back/crawls", options)
    crawl(tmp_path, uploader.submit).close()
    until(lambda: "It is tried again" in caplog.text)
    s3.create_bucket(Bucket="back")
    until(lambda: s3.list_objects_v2(Bucket="back")["KeyCount"] == 2)
    assert asyncio.run(uploader.close()) == []


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_ctrl_c_leaves_a_silent_server_and_loses_nothing(cli, web, options, s3):
    cli.settings |= KEYS | NO_WAITING | {"WARC_UPLOAD_URI": "s3://silent/crawls", "FEED_TEMPDIR": str(cli.folder)}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        seeds = web.site(tree(2)).url("/0")
        (cli.folder / "impatient.py").write_text(IMPATIENT)
        feed, own = ["-O", "s3://silent/a.jsonl"], {"env": {"SCRAPY_SETTINGS_MODULE": "impatient"}}
        run = cli.start("crawl", "web", *feed, seeds=seeds, AWS_ENDPOINT_URL=address, popen=own)
        with silent.accept()[0]:
            run.send(signal.SIGINT).wait(1)
    [warc] = cli.folder.glob("crawl/web/warc/*.warc.gz")
    assert re.search(f"Not uploaded .*{warc.name}", run.stderr) and "No page is lost" not in run.stderr
    kept = Path(re.search(r"kept in (\S+feed-\w+)", run.stderr)[1])
    assert len(kept.read_text().splitlines()) == 2

    cli.settings["AWS_ENDPOINT_URL"] = options["endpoint_url"]
    s3.create_bucket(Bucket="silent")
    cli.run("crawl", "web", "-O", "s3://silent/b.jsonl")
    assert stored_files(s3, "silent") == local_files(warc.parent) | {"b.jsonl": b""}
    assert list(cli.folder.glob("feed-*")) == [kept]


@pytest.mark.usefixtures("options")
def test_a_second_ctrl_c_names_what_it_leaves_undone(cli, web):
    cli.settings |= KEYS | NO_WAITING | {"WARC_UPLOAD_URI": "s3://silent", "LOG_LEVEL": "INFO"}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        run = cli.start("crawl", "web", "-O", "a.json", seeds=web.site(tree(1)).url("/0"), AWS_ENDPOINT_URL=address)
        with silent.accept()[0]:
            run.send(signal.SIGINT).until(lambda: "SIGINT" in run.stderr).send(signal.SIGINT).wait(1)
    assert "Not uploaded to s3://silent/" in run.stderr and "The feed a.json is incomplete" in run.stderr


class Accepting(BaseHTTPRequestHandler):
    """Says yes to any upload."""

    def do_PUT(self):
        self.server.keys.append(self.path)
        self.do_HEAD(200)
        while self.rfile.read1():
            pass

    def do_HEAD(self, status=404):
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.send_header("Connection", "close")
        self.end_headers()


@pytest.mark.usefixtures("options")
def test_a_private_certificate_is_accepted_for_the_archive_and_the_feeds(cli, web):
    authority = Authority(cli.folder)
    with HTTPServer(("127.0.0.1", 0), Accepting) as server:
        server.socket, server.keys = authority.context("127.0.0.1").wrap_socket(server.socket, server_side=True), []
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        cli.settings |= KEYS | NO_WAITING | {"AWS_ENDPOINT_URL": f"https://127.0.0.1:{server.server_port}"}
        seeds = web.site(tree(1)).url("/0")
        cli.run(
            "crawl",
            "web",
            "-O",
            "s3://tls/a.jsonl",
            seeds=seeds,
            WARC_UPLOAD_URI="s3://tls",
            AWS_VERIFY=str(authority.file),
        )
        server.shutdown()
    assert [Path(key).suffix for key in server.keys] == [".gz", ".cdxj", ".jsonl"]


@pytest.mark.usefixtures("options")
def test_the_settings_for_tls_are_read_as_typed():
    client = make_client(client_options(Settings(KEYS | {"AWS_USE_SSL": "False"})))
    assert client.meta.endpoint_url.startswith("http://")
    assert client_options(Settings({"AWS_VERIFY": "False"})) == {"verify": False}
    with pytest.raises(InputError, match="AWS_VERIFY must be true, false or a file"):
        client_options(Settings({"AWS_VERIFY": "missing.pem"}))
