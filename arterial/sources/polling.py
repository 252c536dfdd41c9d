"""Fetching live feeds into their folders, from which they are read like any other file.

Captures go into a zip file an hour, since a year of single ones would be half a million files.
"""

import hashlib
import http.client
import io
import shutil
import time
import urllib.error
import urllib.request
import zipfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from arterial.city.entries import FeedFiles, GbfsFiles
from arterial.city.settings import City, expand
from arterial.errors import InputError, SettingsError
from arterial.lake.store import Lake, replacing
from arterial.sources import gbfs, gtfs_realtime

MAX_BYTES = 100_000_000
TIMEOUT_S = 20


def polled_feeds(city: City) -> list[FeedFiles]:
    return [entry for entry in (*city.gtfs_realtime, *city.gbfs) if entry.url]


def poll(city: City, entry: FeedFiles) -> int:
    """Returns how many captures were new. A message names the folder, because the address may hold a key."""
    try:
        captures = list(_gbfs(entry) if isinstance(entry, GbfsFiles) else _realtime(entry))
    except (OSError, ValueError, http.client.HTTPException, InputError) as error:
        cause = (
            f"its server answered {error.code}"
            if isinstance(error, urllib.error.HTTPError)
            else getattr(error, "reason", error)
            if isinstance(error, OSError | InputError)
            else "check its `url` and `headers`"
        )
        raise InputError(f"The feed for {entry.path} could not be fetched: {str(cause).rstrip('.')}.") from None
    lake, folder = Lake(city.folder), city.locate(entry.path)
    lake.create()
    with lake.lock("poll"):
        return sum(_keep(folder, name, data) for name, data in captures)


def _realtime(entry: FeedFiles) -> Iterator[tuple[str, bytes]]:
    gtfs_realtime.read_message(data := _fetch(expand(entry.url or ""), entry))
    yield "feed.pb", data


def _gbfs(entry: FeedFiles) -> Iterator[tuple[str, bytes]]:
    """`url` is the system's gbfs.json, whose feeds are listed by language before version 3."""
    url = expand(entry.url or "")
    data = gbfs.read_document(_fetch(url, entry))[1]
    listing: list[object] = next(
        (
            found["feeds"]
            for found in (data, *data.values())
            if isinstance(found, dict) and isinstance(found.get("feeds"), list)
        ),
        [],
    )
    feeds = {str(feed.get("name")): str(feed.get("url")) for feed in listing if isinstance(feed, dict)}
    if not feeds.keys() & gbfs.STATUS_FEEDS:
        raise InputError("it lists no station_status or vehicle_status. Give the address of the system's gbfs.json.")
    for name in (gbfs.STATIONS_FEED, *gbfs.STATUS_FEEDS):
        if name in feeds:
            gbfs.read_document(document := _fetch(urljoin(url, feeds[name]), entry))
            yield f"{name}.json", document


class _Redirects(urllib.request.HTTPRedirectHandler):
    def __init__(self, entry: FeedFiles) -> None:
        self._entry = entry

    def redirect_request(self, *arguments: object, **_: object) -> urllib.request.Request:
        return _request(str(arguments[-1]), self._entry)


def _request(url: str, entry: FeedFiles) -> urllib.request.Request:
    """A feed may point to another server, but only over TLS, and that server is not given the headers."""
    place, own = urlsplit(url), urlsplit(expand(entry.url or ""))
    if own.scheme not in ("http", "https"):
        raise SettingsError(f"The `url` for {entry.path} must start with http:// or https://.")
    is_own = place[:2] == own[:2] or (place.scheme, place.netloc) == ("https", own.netloc)
    if not is_own and place.scheme != "https":
        raise InputError("it points to another server, and not over https.")
    headers = {name: expand(value) for name, value in entry.headers.items() if is_own}
    return urllib.request.Request(url, headers={"User-Agent": "Arterial"} | headers)


def _fetch(url: str, entry: FeedFiles) -> bytes:
    data, deadline = io.BytesIO(), time.monotonic() + TIMEOUT_S
    with urllib.request.build_opener(_Redirects(entry)).open(_request(url, entry), timeout=TIMEOUT_S) as response:
        while piece := response.read1(1 << 20):
            if data.write(piece) and (data.tell() > MAX_BYTES or time.monotonic() > deadline):
                raise InputError(f"its answer is over {MAX_BYTES // 10**6} MB, or takes over {TIMEOUT_S} seconds.")
        if response.length:
            raise InputError("its answer was cut short.")
    return data.getvalue()


def _keep(folder: Path, name: str, data: bytes) -> bool:
    if name.startswith(gbfs.STATIONS_FEED):
        path = folder / name
        if not (path.exists() and gbfs.read_document(path.read_bytes())[1] == gbfs.read_document(data)[1]):
            with replacing(path) as draft:
                draft.write_bytes(data)
        return False
    now, mark = datetime.now(UTC), f"{hashlib.sha256(data).hexdigest()[:10]}-{name}"
    path = folder / f"{now:%Y-%m-%d}" / f"{now:%H}Z.zip"
    if path.exists():
        with zipfile.ZipFile(path) as held:
            if any(member.endswith(mark) for member in held.namelist()):
                return False
    with replacing(path) as draft:
        if path.exists():
            shutil.copyfile(path, draft)
        with zipfile.ZipFile(draft, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"{now:%H%M%S}-{mark}", data)
    return True
