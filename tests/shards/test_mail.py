from crawler.frontier.sharding.mail import Mail
from crawler.frontier.sharding.passing import HEADINGS, Passed
from crawler.inputs.seeds import read_seeds
from crawler.model import Kind
from crawler.policy.shards import Shard

SHARD = Shard(1, 2, "tld", "exchange", {"*": 2})
LINKS = [
    Passed("http://a.test/x?a=1,2;3", 2, Kind.PAGE, "http://b.test/", ()),
    Passed("http://a.test/map.xml", 0, Kind.SITEMAP, "", ("http://c.test/1", "http://c.test/2")),
]
ROWS = [link.row() for link in LINKS]


def opened(tmp_path, shard=SHARD, *, fresh=False):
    mail = Mail(shard, tmp_path / "exchange", tmp_path / "spool")
    mail.open(fresh=fresh)
    return mail


def test_a_posted_file_is_a_seed_file(tmp_path):
    mail = opened(tmp_path)
    mail.write(ROWS)
    assert not list(opened(tmp_path).waiting_for(2)), "a live worker's spool is left alone"
    mail.post()
    [path] = mail.waiting_for(2)
    assert list(read_seeds(str(path), print)) == [link.url for link in LINKS]
    assert list(map(Passed.from_row, path.read_text().splitlines(keepends=True)[1:])) == LINKS


def test_a_dead_workers_spool_is_posted_without_its_torn_row(tmp_path):
    (tmp_path / "spool").mkdir()
    (tmp_path / "spool/from-1-1-a").write_text(ROWS[0] + ROWS[1][:-5])
    [path] = opened(tmp_path).waiting_for(2)
    assert path.read_text() == HEADINGS + ROWS[0] and not list((tmp_path / "spool").iterdir())


def test_starting_over_withdraws_what_was_sent(tmp_path):
    mail = opened(tmp_path)
    mail.write(ROWS)
    mail.post()
    assert opened(tmp_path, fresh=True).shards_with_mail() == []


def test_files_for_a_shard_that_is_gone_come_back(tmp_path):
    mail = opened(tmp_path)
    mail.write(ROWS)
    mail.post()
    alone = opened(tmp_path, Shard(1, 1))
    alone.take_over_retired()
    assert alone.shards_with_mail() == [1] and not list(mail.waiting_for(2))
