"""What a stored request's copy would lack: the very objects that a spider or a middleware put in it."""

import logging
from collections import OrderedDict
from typing import Any, NamedTuple

from scrapy import Request

from crawler.frontier.sites.site import Fetch

logger = logging.getLogger(__name__)

_MAX_REQUESTS = 100_000
_IMMUTABLE = (str, int, float, bytes, type(None))
_SCRAPYS_LISTS = ("redirect_urls", "redirect_reasons")


class _Shared(NamedTuple):
    meta: dict[Any, Any]
    cb_kwargs: dict[str, Any]


class LiveValues:
    """Lets several requests fill one item, and a retry keep what a middleware changed, while they stay on this worker.

    The store still has each request as it was yielded, for another worker or the next run.
    """

    def __init__(self) -> None:
        self._shared: OrderedDict[tuple[int, int], _Shared] = OrderedDict()
        self._retries: OrderedDict[tuple[int, int], Request] = OrderedDict()
        self._has_warned = False

    def keep(self, key: int, stored: bytes, request: Request) -> None:
        meta = {name: value for name, value in _mutable(request.meta).items() if name not in _SCRAPYS_LISTS}
        cb_kwargs = _mutable(request.cb_kwargs)
        if not (meta or cb_kwargs):
            return
        self._shared.setdefault((key, hash(stored)), _Shared(meta, cb_kwargs))
        if len(self._shared) > _MAX_REQUESTS:
            self._shared.popitem(last=False)
            if not self._has_warned:
                self._has_warned = True
                logger.warning(
                    "More than %s requests hold items or other mutable values in meta or cb_kwargs. The oldest that "
                    "are still queued get copies, so they cannot fill one item together. This is said once.",
                    f"{_MAX_REQUESTS:,}",
                )

    def keep_for_retry(self, fetch: Fetch, request: Request) -> None:
        self._retries[_identity(fetch)] = request
        if len(self._retries) > _MAX_REQUESTS:
            self._retries.popitem(last=False)

    def take_retry(self, fetch: Fetch) -> Request | None:
        return self._retries.pop(_identity(fetch), None)

    def restore(self, fetch: Fetch, copy: Request) -> None:
        if shared := self._shared.get(_identity(fetch)):
            copy.meta.update(shared.meta)
            copy.cb_kwargs.update(shared.cb_kwargs)

    def forget(self, fetch: Fetch) -> None:
        self._shared.pop(_identity(fetch), None)


def _mutable(values: dict[Any, Any]) -> dict[Any, Any]:
    return {name: value for name, value in values.items() if not isinstance(value, _IMMUTABLE)}


def _identity(fetch: Fetch) -> tuple[int, int]:
    """With the stored bytes, so that a duplicate which the store dropped cannot lend its values."""
    return fetch.record.key if fetch.record else 0, hash(fetch.details.request)
