import asyncio
import sys
import time

import pytest

from tests.support.web import Answer


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells when bytes arrived")
async def test_a_replys_duration_is_the_servers_and_leaves_out_our_own_lag(lab, web):
    site, client = web.site({"/": Answer("ok", wait=0.1)}), await lab.client()
    fetch = asyncio.ensure_future(client.get(site.url()))
    while not site.visits:
        await asyncio.sleep(0.001)
    time.sleep(1.5)
    await fetch
    [visit] = site.visits
    assert 0.1 <= client.request.meta["reply_seconds"] < visit.ended - visit.began + 1
