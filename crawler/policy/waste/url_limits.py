"""Hard limits: shapes of URL that only a loop produces. They are generous, because a refusal here is final."""

import re
from collections import Counter

from crawler.reasons import Reason, Refusal

MAX_SEGMENTS = 20
MAX_REPEATS = 3
MAX_PARAMETERS = 60

_ESCAPED_AGAIN = re.compile(r"%252525|(?:amp(?:;|%3B)){3}", re.IGNORECASE)


def broken_limit(url: str, max_length: int) -> Refusal | None:
    if len(url) > max_length:
        return Refusal(Reason.URL_TOO_LONG, f"{len(url)} characters")
    path, _, query = url.partition("?")
    if path.count("/") > 2 + MAX_REPEATS and (refusal := _judge_path(path.split("/")[3:])):
        return refusal
    if ("%25" in url or "amp" in query) and (found := _ESCAPED_AGAIN.search(url)):
        return Refusal(Reason.ESCAPED_AGAIN, found[0])
    if query.count("&") >= MAX_REPEATS:
        return _judge_query([field for field in query.split("&") if field])
    return None


def _judge_path(segments: list[str]) -> Refusal | None:
    depth = len(segments) if segments[-1] else len(segments) - 1  # a trailing slash adds nothing
    if depth > MAX_SEGMENTS:
        return Refusal(Reason.TOO_MANY_SEGMENTS, f"{len(segments)} segments")
    if len(segments) - len(set(segments)) < MAX_REPEATS:
        return None
    for size in range(1, len(segments) // MAX_REPEATS + 1):
        # One segment three times is still honest (/docs/docs/docs/), as are sharded IDs (/0/0/0/0/7).
        repeats = MAX_REPEATS + 1 if size == 1 else MAX_REPEATS
        for start in range(len(segments) - size * repeats + 1):
            run = segments[start : start + size]
            is_shard = all(len(segment) < 2 or segment.isdigit() or segment in ("aa", "ff") for segment in run)
            if not is_shard and segments[start : start + size * repeats] == run * repeats:
                return Refusal(Reason.REPEATED_SEGMENTS, f"/{'/'.join(run)} {repeats} times in a row")
    return None


def _judge_query(fields: list[str]) -> Refusal | None:
    if len(fields) > MAX_PARAMETERS:
        return Refusal(Reason.REPEATED_PARAMETERS, f"{len(fields)} parameters")
    if len(fields) - len(set(fields)) < MAX_REPEATS:
        return None
    # A name may well repeat with different values (tag=a&tag=b), so only whole fields count.
    field, count = Counter(fields).most_common(1)[0]
    return Refusal(Reason.REPEATED_PARAMETERS, f"{field[:80]} {count} times") if count > MAX_REPEATS else None
