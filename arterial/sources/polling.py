"""Fetching live feeds into their folders, from which they are read like any other file.

Captures go into a zip file an hour, since a year of single ones would be half a million files.
"""

import gzip
import hashlib
import http.client
import io
import json
import shutil
import time
import urllib.error
import urllib.request
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, cast
from urllib.parse import urljoin, urlsplit

from arterial.city.entries import FeedFiles, GbfsFiles
from arterial.city.settings import City, expand
from arterial.errors import InputError, SettingsError
from arterial.lake.store import Lake, replacing
from arterial.sources import gbfs, gtfs_realtime
from arterial.sources.reading.members import whole

MAX_BYTES = 100_000_000
TIMEOUT_S = 20


def polled_feeds(city: City) -> list[FeedFiles]:
    return [entry for entry in (*city.gtfs_realtime, *city.gbfs) if entry.url]


def poll(city: City, entry: FeedFiles) -> list[str]:
    """Returns what failed. A message names the folder, because the address may hold a key."""
    lake, url, failures = Lake(city.folder), expand(entry.url or ""), []
    lake.create()

    @contextmanager
    def trying(what: str) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, ValueError, zlib.error, http.client.HTTPException, InputError) as error:
            failures.append(f"The {what} for {entry.path} could not be fetched: {_cause(error).rstrip('.')}.")

    wanted = {"feed": url}
    if isinstance(entry, GbfsFiles):
        wanted = {}
        with trying("gbfs.json"):
            wanted = _listed_feeds(url, _fetch(url, entry))
    for name, address in wanted.items():
        with trying(name):
            data = _fetch(address, entry)
            (gtfs_realtime.read_message if name == "feed" else gbfs.read_document)(data)
            with lake.lock("poll"):
                keep = _keep_stations if name == gbfs.STATIONS_FEED else _keep_capture
                keep(city.locate(entry.path), f"{name}.{'pb' if name == 'feed' else 'json'}", data)
    return failures


def _cause(error: Exception) -> str:
    if isinstance(error, urllib.error.HTTPError):
        return f"its server answered {error.code}"
    return (
        str(getattr(error, "reason", error)) if isinstance(error, OSError | InputError) else "check `url` and `headers`"
    )


def _listed_feeds(url: str, discovery: bytes) -> dict[str, str]:
    """Before version 3, gbfs.json lists them by language."""
    data = gbfs.read_document(discovery)[1]
    listings = [found.get("feeds") for found in (data, *data.values()) if isinstance(found, dict)]
    listing: list[object] = next((feeds for feeds in listings if isinstance(feeds, list)), [])
    feeds = {str(feed.get("name")): urljoin(url, str(feed.get("url"))) for feed in listing if isinstance(feed, dict)}
    if not feeds.keys() & gbfs.STATUS_FEEDS:
        raise InputError("it lists no station_status or vehicle_status. Give the address of the system's gbfs.json.")
    return {name: feeds[name] for name in (gbfs.STATIONS_FEED, *gbfs.STATUS_FEEDS) if name in feeds}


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
    data.seek(0)
    return (
        whole(cast(IO[bytes], gzip.open(data)), MAX_BYTES)
        if response.headers["Content-Encoding"] == "gzip"
        else data.read()
    )


def _keep_stations(folder: Path, name: str, data: bytes) -> None:
    """A station that is retired stays listed, for the sake of its history."""
    path = folder / name

    def stations(content: bytes) -> dict[str, object]:
        listed = gbfs.read_document(content)[1].get("stations")
        return (
            {str(one.get("station_id")): one for one in listed if isinstance(one, dict)}
            if isinstance(listed, list)
            else {}
        )

    old = stations(path.read_bytes()) if path.exists() else {}
    if (merged := old | stations(data)) != old:
        with replacing(path) as draft:
            draft.write_text(json.dumps(gbfs.read_document(data)[0] | {"data": {"stations": list(merged.values())}}))


def _keep_capture(folder: Path, name: str, data: bytes) -> None:
    now, mark = datetime.now(UTC), f"{hashlib.sha256(data).hexdigest()[:10]}-{name}"
    path = folder / f"{now:%Y-%m-%d}" / f"{now:%H}Z.zip"
    if path.exists():
        with zipfile.ZipFile(path) as held:
            if any(member.endswith(mark) for member in held.namelist()):
                return
    with replacing(path) as draft:
        if path.exists():
            shutil.copyfile(path, draft)
        with zipfile.ZipFile(draft, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"{now:%H%M%S}-{mark}", data)
