"""From scrapy-redis's connection settings to a client that works, or to one line that says why not."""

import time
import warnings
from typing import Any
from urllib.parse import urlsplit

from redis import Redis, RedisCluster, exceptions
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry
from scrapy.settings import BaseSettings
from scrapy_redis.connection import get_redis_from_settings

from crawler.errors import InputError
from crawler.store.redis.failures import REDIS_ERRORS, Client, address, explain, options_of

_TIMEOUT_SECONDS = 5
_LOADING_SECONDS = 30
_OLDEST_REDIS = 7
_PLACE_SETTINGS = {"REDIS_URL": "url", "REDIS_HOST": "host", "REDIS_PORT": "port", "REDIS_DB": "db"}
_CLUSTER_OPTIONS = ("host", "port", "username", "password", "credential_provider", "client_name", "protocol")
# The store's data is binary, and a retry would hide the failure at which a worker must stop fetching.
_FIXED = {"decode_responses": False, "encoding": "utf-8", "retry_on_timeout": False, "retry_on_error": []}


def connect(settings: BaseSettings) -> Client:
    """A client for one server or, if that is a node of a cluster, for the cluster."""
    params = _params(settings)
    in_url = _url_options(params.get("url"))
    _check_none_overruled(settings, in_url)
    if "path" in in_url:  # a Unix socket
        params = {name: value for name, value in params.items() if name not in ("host", "port")}
    options = params | in_url
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # scrapy-redis always passes `retry_on_timeout`
            client: Client = get_redis_from_settings(BaseSettings({"REDIS_PARAMS": params}))
        options = options_of(client)
        if isinstance(client, RedisCluster):
            return client
        client.connection_pool.connection_kwargs.update(_FIXED)  # a URL's query overrides the parameters
        return _checked(client, options)
    except REDIS_ERRORS as error:
        raise InputError(str(explain(error, options))) from None
    except (TypeError, ValueError, NameError, ImportError, AttributeError) as error:
        cause = str(explain(error, options)).partition("cannot be reached: ")[2]
        raise InputError(f"REDIS_URL, REDIS_PORT or REDIS_PARAMS cannot be used: {cause}") from None


def _params(settings: BaseSettings) -> dict[str, Any]:
    try:
        given = settings.getdict("REDIS_PARAMS")
    except (TypeError, ValueError):
        raise InputError("REDIS_PARAMS must be a dict, or a JSON object") from None
    defaults = {"socket_timeout": _TIMEOUT_SECONDS, "socket_connect_timeout": _TIMEOUT_SECONDS, "protocol": 2}
    place = {param: settings[name] for name, param in _PLACE_SETTINGS.items() if settings.get(name)}
    return defaults | given | place | _FIXED | {"retry": Retry(NoBackoff(), 0)}


def _check_none_overruled(settings: BaseSettings, in_url: dict[str, Any]) -> None:
    """A URL from the environment would send `reset -s REDIS_HOST=other` to a crawl that was not meant."""
    if "path" in in_url:
        in_url = in_url | {"host": None, "port": None}
    for name, param in _PLACE_SETTINGS.items():
        given = settings[name]
        if given in (None, "") or param not in in_url:
            continue
        outranks_url = (settings.getpriority(name) or 0) > (settings.getpriority("REDIS_URL") or 0)
        if outranks_url and str(given) != str(in_url[param]):
            raise InputError(
                f"{name} is {given}, but REDIS_URL or CRAWLER_REDIS_URL names another {param}. "
                "Give the whole address as -s REDIS_URL=URL"
            )


def _url_options(url: object) -> dict[str, Any]:
    if not url:
        return {}
    try:
        parts = urlsplit(str(url))
        # After an unescaped / ? or # in a password, its first half would be taken for the address and be printed.
        if parts.scheme == "unix" or "@" not in parts.path + parts.fragment + parts.query.partition("=")[0]:
            return dict(parse_url(str(url)))  # type: ignore[no-untyped-call]
    except ValueError:
        pass
    raise InputError(
        "REDIS_URL must look like redis://[:password@]host[:port][/db], or start with rediss:// or unix://; "
        "percent-encode any / ? # or @ in the password"
    )


def _checked(client: Redis, options: dict[str, Any]) -> Client:
    _wait_while_loading(client)
    try:
        info = client.info()
    except exceptions.ResponseError:  # INFO is disabled
        return client
    version = str(info.get("redis_version", _OLDEST_REDIS))
    if int(version.partition(".")[0]) < _OLDEST_REDIS:
        raise InputError(
            f"Redis at {address(options)} is version {version}; the crawler needs {_OLDEST_REDIS} or later"
        )
    if not info.get("cluster_enabled"):
        return client
    client.close()
    shared = {k: v for k, v in options.items() if k in _CLUSTER_OPTIONS or k.startswith(("socket_", "ssl_"))}
    return RedisCluster(connection_class=client.connection_pool.connection_class, retry=Retry(NoBackoff(), 0), **shared)


def _wait_while_loading(client: Redis) -> None:
    deadline = time.monotonic() + _LOADING_SECONDS
    while True:
        try:
            client.ping()
            return
        except exceptions.BusyLoadingError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)
