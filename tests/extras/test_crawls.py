import itertools
import socket

import pytest

from tests.extras.pdfs import pdf
from tests.support.web import Answer, file, moved, page, words

AT_ONCE = dict.fromkeys(("RECRAWL_INITIAL_INTERVAL", "RECRAWL_MIN_INTERVAL", "RECRAWL_MAX_INTERVAL"), 0.001)


def test_pdfs_and_plain_texts_count_for_duplicates_and_changes(web, cli):
    text = words("manual", 200)
    site = web.site(
        {
            "/": page("home", "/a.pdf", "/copy.txt", "/broken.pdf", "/private.pdf", "/terms.pdf"),
            "/a.pdf": file(pdf(text, "Manual"), "application/pdf"),
            "/copy.txt": file(text),
            "/broken.pdf": file(pdf(text)[:200], "application/pdf"),
            "/private.pdf": Answer(pdf("Secret"), headers={"X-Robots-Tag": "noindex"}),
            "/terms.pdf": file(pdf("Returns within 30 days"), "application/pdf"),
        }
    )
    run = cli.crawl(site.url(), **AT_ONCE)
    pages = {url.rpartition("/")[2]: item for url, item in run.pages.items()}
    assert (pages["a.pdf"]["title"], pages["a.pdf"]["text"].split()) == ("Manual", text.split())
    assert [bool(pages[name]["duplicate_of"]) for name in ("a.pdf", "copy.txt")].count(True) == 1
    assert (pages["broken.pdf"]["text"], pages["broken.pdf"]["flags"]) == (None, ["extraction_failed"])
    assert pages["private.pdf"]["text"] is None
    assert "broken.pdf" in run.stderr and "Traceback" not in run.stderr
    assert "markdown" not in pages["a.pdf"]

    site.pages["/a.pdf"] = file(pdf(text, "Manual") + b"% saved again\n", "application/pdf")
    site.pages["/terms.pdf"] = file(pdf("Returns within 14 days"), "application/pdf")
    [changed] = cli.crawl(site.url(), **AT_ONCE).items
    assert changed["diff"] == "- Returns within 30 days\n+ Returns within 14 days"


def test_a_stop_does_not_wait_for_slow_extraction_and_loses_nothing(web, cli):
    (cli.folder / "rules.toml").write_text("[fields]\n" + "".join(f"f{n} = 'regex:(z+)+!'\n" for n in range(100)))
    site = web.site({"/": page("home", "/slow"), "/slow": "z" * 80})
    run = cli.start_crawl(site.url(), extract="rules.toml")
    run.until(lambda: "/slow" in site.fetched).interrupt()
    assert list(run.pages) == [site.url()] and "Traceback" not in run.stderr
    site.pages["/slow"] = "zz!"
    assert [item["fields"]["f0"] for item in cli.crawl(site.url(), extract="rules.toml").items] == ["zz"]


def test_fields_outlast_a_304_and_always_count_as_a_change(web, cli):
    shown = {"price": "10", "etag": '"1"'}

    def product(visit):
        if visit.headers.get("if-none-match") == shown["etag"]:
            return Answer(status=304)
        # Only the rule sees the price.
        head = f'<meta itemprop="price" content="{shown["price"]}">'
        return Answer(page("kettle", "/gone", head=head), headers={"ETag": shown["etag"]})

    site, rules = web.site({"/": product}), cli.folder / "rules.toml"

    def crawl(**more):
        return cli.crawl(site.url(), extract=rules, include="links,seo,markdown", **AT_ONCE, **more).pages

    rules.write_text('[fields]\nname = "title"')
    first = crawl()
    assert list(first[site.url()]) == list(first[site.url("/gone")])
    assert first[site.url("/gone")]["fields"] == {"name": None}

    rules.write_text('[fields]\nname = "title"\nprice = "[itemprop=price]"')
    assert crawl() == {}  # a new rule is no change, but needs the body
    unchanged = crawl(RECRAWL_UNCHANGED_ITEMS=True)[site.url()]
    assert (unchanged["status"], unchanged["fields"]) == (304, {"name": "kettle", "price": "10"})

    shown.update(price="12", etag='"2"')
    changed = crawl()[site.url()]
    assert (changed["change"], changed["field_changes"]) == ("changed", {"price": {"old": "10", "new": "12"}})


def test_outward_links_are_checked_once_and_cheaply(web, cli):
    def shy(visit):
        endless = itertools.repeat(b"x" * 65_536)
        return Answer(status=405) if visit.method == "HEAD" else Answer(endless, headers={"Content-Encoding": "gzip"})

    other = web.site(
        {
            "/robots.txt": file("User-agent: *\nDisallow: /private\nSitemap: /sitemap.xml"),
            "/fine": page("fine", "/deeper"),
            "/shy": shy,
            "/moved": moved("/nowhere"),
            "/down": Answer(status=500),
        }
    )
    with socket.socket() as closed:
        closed.bind(("127.0.2.1", 0))
        dead = f"http://127.0.2.1:{closed.getsockname()[1]}/"
        outward = [
            dead,
            *map(other.url, ("/fine", "/fine#part", "/shy", "/moved", "/missing.png", "/private", "/down")),
        ]
        site = web.site({"/": page("home", "/next", *outward), "/next": page("next", *outward)})
        options = {"external": "check", "ALLOWED_NETWORKS": "127.0.0.0/16", "RETRY_TIMES": 1, **AT_ONCE}
        run = cli.crawl(site.url(), **options)
        assert sorted(f"{visit.method} {visit.target}" for visit in other.visits) == [
            *(f"GET /{name}" for name in ("down", "missing.png", "nowhere", "robots.txt", "shy")),
            *(f"HEAD /{name}" for name in ("down", "fine", "missing.png", "moved", "nowhere", "shy")),
        ]
        broken = {item["url"]: item for item in run.items if "external" in item["flags"]}
        assert {url: item["status"] for url, item in broken.items()} == {
            dead: None,
            other.url("/nowhere"): 404,
            other.url("/missing.png"): 404,
            other.url("/down"): 500,
        }
        assert {item["referrer"] for item in broken.values()} == {site.url()}

        other.pages["/nowhere"] = page("mended")
        [mended] = cli.crawl(site.url(), **options).items
        assert (mended["url"], mended["status"], mended["error"]) == (other.url("/nowhere"), 200, None)


def test_the_archive_is_uploaded(web, cli):
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        config = pytest.importorskip("botocore.config").Config(proxies={})
        s3 = pytest.importorskip("boto3").client("s3", "us-east-1", endpoint_url=endpoint, config=config, **keys)
        s3.create_bucket(Bucket="whole-crawl")
        site = web.site({"/": page("home", "/a"), "/a": page("a")})
        settings = {name.upper(): value for name, value in keys.items()} | {"AWS_ENDPOINT_URL": endpoint}
        run = cli.crawl(
            site.url(),
            WARC_UPLOAD_URI="s3://whole-crawl/web",
            WARC_MAX_SIZE=1,
            popen={"env": {"AWS_EC2_METADATA_DISABLED": "true"}},
            **settings,
        )
        listed = [entry["Key"] for entry in s3.list_objects_v2(Bucket="whole-crawl")["Contents"]]
        stored = {key: s3.get_object(Bucket="whole-crawl", Key=key)["Body"].read() for key in listed}
    finally:
        server.stop()
    files = [*cli.folder.rglob("*.warc.gz"), *cli.folder.rglob("*.cdxj")]
    assert len(files) >= 4
    assert stored == {f"web/{path.name}": path.read_bytes() for path in files}
    assert "not uploaded" not in run.stderr


def test_a_bad_rules_file_stops_the_crawl_before_it_begins(web, cli):
    site = web.site({})
    (cli.folder / "rules.toml").write_text('[fields]\nprice = "span["')
    run = cli.crawl(site.url(), extract="rules.toml", status=2)
    assert run.stderr.count("\n") == 1 and "'price'" in run.stderr
    assert not site.visits
