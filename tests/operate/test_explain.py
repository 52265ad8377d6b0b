"""A URL's story, on both stores."""

from tests.support.web import Answer, file, moved, page, words


def test_explain_tells_what_became_of_a_url_or_what_would(web, either_cli, operator):
    other = web.site({})
    links = ("/a", "/copy", "/missing", "/old", "/private/1", "/cat.jpg", "/a?utm_source=x", other.url("/gone"))
    site = web.site(
        {
            "/robots.txt": file("User-agent: *\nDisallow: /p\nDisallow: /private/"),
            "/": page("home", *links),
            "/a": page("a", "/b"),
            "/b": page("b", "/deep"),
            "/copy": page("a", "/b"),
            "/old": moved("/a", 301),
        }
    )
    options = {"DEPTH_LIMIT": 2, "deny": "logout", "external": "check", "ALLOWED_NETWORKS": other.host}
    either_cli.crawl(site.url(), **options)
    site.pages["/b"] = Answer(f"<title>b</title><p>{words('rewritten')}")
    operator("seed", "--force", site.url("/b"))
    assert operator.json("explain", site.url("/b"))["state"] == "queued"
    either_cli.crawl(**options)

    def story(target):
        return operator.json("explain", site.url(target))

    expected = {
        "/": {"state": "fetched", "depth": 0, "status": 200, "linked_from": []},
        "/b": {"visits": 2, "changes": 1},
        "/a?utm_campaign=y#top": {"state": "fetched", "key": story("/a")["key"]},
        "/missing": {"state": "failed", "error": "HTTP 404", "linked_from": [site.url()]},
        "/old": {"redirect": site.url("/a")},
        "/private/1": {"state": "skipped", "reason": "robots"},
        "/cat.jpg": {"state": "skipped", "reason": "media"},
        "/deep": {"reason": "too_deep", "evidence": "DEPTH_LIMIT=2", "depth": 3},
        # No page links to these.
        "/private/2": {"state": "unknown", "reason": "robots"},
        "/logout": {"state": "unknown", "reason": "denied", "evidence": "deny=logout"},
        "/up/down/up/down/up/down/x": {"state": "unknown", "reason": "repeated_segments"},
        "/a/": {"state": "unknown", "reason": None, "similar_urls": [site.url("/a")]},
    }
    assert {target: {key: story(target)[key] for key in facts} for target, facts in expected.items()} == expected
    assert story("/b")["next_visit_seconds"] > 0 and story("/b")["archived_in"]
    copy, original = sorted((story("/a"), story("/copy")), key=lambda each: not each["duplicate_of"])
    assert original["duplicates"] == [copy["url"]] and copy["similarity"] == 1
    checked = operator.json("explain", other.url("/gone"))
    assert (checked["kind"], checked["status"], checked["linked_from"]) == ("check", 404, [site.url()])
    assert operator.json("explain", other.url("/never"))["reason"] == "out_of_scope"

    said = operator("explain", site.url("/private/2").removeprefix("http://"))
    assert "forbidden by robots.txt" in said and "`Disallow: /private/`" in said
    assert all(site.url(target).partition("#")[0] in operator("explain", site.url(target)) for target in expected)
    status = operator("status")
    assert "is finished" in status and "1 robots" in status and site.host in status
