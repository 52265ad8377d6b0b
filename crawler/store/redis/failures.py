"""Redis's errors in plain words. Invariant: no message holds the password."""

from typing import Any

from redis import Redis, RedisCluster, exceptions

from crawler.errors import CrawlError, StoreUnavailable

Client = Redis | RedisCluster
REDIS_ERRORS = (exceptions.RedisError, exceptions.RedisClusterException, OSError)

_TRANSIENT_ERRORS = {
    "OOM": "is at maxmemory: raise the limit or free some memory",
    "LOADING": "is still loading its data",
    "CLUSTERDOWN": "is a cluster that is down",
    "MASTERDOWN": "is a replica that has lost its primary",
    "READONLY": "is a read-only replica",
    "MISCONF": "cannot write to its disk, and refuses changes",
    "NOREPLICAS": "has too few replicas, and refuses changes",
    "BUSY": "is busy with a long script",
    "NOSCRIPT": "has just lost its scripts",
    **dict.fromkeys(("ASK", "MOVED", "TRYAGAIN"), "is moving data between nodes"),
}


def options_of(client: Client) -> dict[str, Any]:
    if isinstance(client, RedisCluster):
        node = min(client.get_nodes(), key=lambda node: node.name)  # type: ignore[no-untyped-call]
        client = client.get_redis_connection(node)
    return dict(client.connection_pool.connection_kwargs)


def address(options: dict[str, Any]) -> str:
    if "path" in options:
        return f"unix://{options['path']}"
    host = str(options.get("host", "localhost"))
    if ":" in host:
        host = f"[{host}]"
    return f"redis://{host}:{options.get('port', 6379)}/{options.get('db') or 0}"


def explain(error: Exception, options: dict[str, Any]) -> CrawlError:
    subject, code = f"Redis at {address(options)}", getattr(error, "status_code", None)
    text = str(error)
    if password := options.get("password"):
        text = text.replace(password.decode(errors="replace") if isinstance(password, bytes) else str(password), "***")
    text = " ".join(text.split())[:200]
    if isinstance(error, exceptions.ExecAbortError):
        code = text.partition("because of: ")[2].partition(" ")[0]
    if code in _TRANSIENT_ERRORS:
        return StoreUnavailable(f"{subject} {_TRANSIENT_ERRORS[code]}")
    if isinstance(error, exceptions.AuthenticationError):
        problem = "refused the user name or password" if password else "needs a password"
        return StoreUnavailable(f"{subject} {problem}")
    if isinstance(error, exceptions.TimeoutError):
        return StoreUnavailable(f"{subject} did not answer in time")
    if isinstance(error, exceptions.InvalidResponse):
        return StoreUnavailable(f"{subject} does not answer like a Redis server")
    if isinstance(error, exceptions.ResponseError | exceptions.DataError):
        return CrawlError(f"{subject} refused a command: {text}")
    return StoreUnavailable(f"{subject} cannot be reached: {text}")
