import pytest
from scrapy.settings import Settings

from crawler.config import Config
from crawler.config.defaults import apply_defaults
from crawler.frontier.joining import Plan, join, leave
from crawler.frontier.state.control import Control
from crawler.store.batch import Batch, Heartbeat
from crawler.store.opening import open_store


@pytest.mark.parametrize(
    ("reason", "is_seeding", "only_joins", "starts_anew"),
    [
        ("finished", False, False, True),
        ("finished", False, True, False),
        ("closespider_itemcount", False, False, True),
        ("closespider_itemcount", True, False, False),
        ("shutdown", False, False, False),
    ],
)
def test_what_follows_a_run_that_left_nothing_queued(tmp_path, reason, is_seeding, only_joins, starts_anew):
    settings = Settings({"CRAWL_DIR": str(tmp_path)})
    apply_defaults(settings, "shop")
    config, plan = Config.from_settings(settings), Plan(anew_if_finished=True)
    store = open_store(config, settings)
    join(store, config, plan, Control(), "first")
    store.sync(Batch(Heartbeat("first", leaving=True)))
    leave(store, config, plan, reason, is_seeding=is_seeding)
    epoch, plan.only_joins = store.meta()["epoch"], only_joins
    join(store, config, plan, Control(), "second")
    assert (store.meta()["epoch"] != epoch) == starts_anew
    store.close()
