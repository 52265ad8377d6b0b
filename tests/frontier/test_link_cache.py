from crawler.frontier.queue import link_cache


def test_it_stays_bounded_when_no_html_is_ever_read(worker, monkeypatch):
    monkeypatch.setattr(link_cache, "MAX_CACHED", 100)
    links = worker().links
    for number in range(1_000):
        links.note_fetched(f"http://api{number % 300}.test/{number}.json", number)
    assert 0 < sum(map(len, links.cache._targets.values())) <= 100
