import sys

import pytest

from crawler.archive.capture import Capture
from crawler.archive.upload import Uploader
from crawler.archive.writer import ArchiveWriter
from crawler.errors import InputError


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
    assert uploader.close() == []
    assert stored_files(s3, "once") == local_files(tmp_path)
    assert len(s3.list_object_versions(Bucket="once")["Versions"]) == 2


def test_a_failure_is_reported_and_the_next_run_catches_up(tmp_path, options, s3):
    uploader = Uploader("s3://late/crawls", options)
    crawl(tmp_path, uploader.submit).close()
    [problem] = uploader.close()
    assert "NoSuchBucket" in problem
    finished = local_files(tmp_path)
    assert len(finished) == 2

    s3.create_bucket(Bucket="late")
    still_open = crawl(tmp_path)
    uploader = Uploader("s3://late/crawls", options)
    uploader.catch_up(tmp_path)
    assert uploader.close() == []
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
