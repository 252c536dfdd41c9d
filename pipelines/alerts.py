"""Telling the city's webhook of failed runs, stopped feeds and warnings."""

import html
import http.client
import json
import urllib.request
from collections.abc import Sequence
from typing import Literal

from arterial.city.days import today
from arterial.city.settings import City, expand
from arterial.errors import SettingsError
from arterial.lake.store import Lake, digest, replacing

_TIMEOUT_S = 10
_MESSAGES_SENT = 20


def alert(
    city: City, event: Literal["run_failed", "feed_stopped", "icing_warning"], messages: Sequence[str]
) -> list[str]:
    """Each line is sent at most once a day, whoever reports it. Returns a notice if the webhook could not be told."""
    if not (city.schedule.webhook and messages):
        return []
    lake, day = Lake(city.folder), str(today(city.timezone))
    with lake.lock("alerts"):
        log = lake.root / "alerts.json"
        told = json.loads(log.read_text()).get(day, []) if log.exists() else []
        lines = dict.fromkeys(line for message in messages for line in message.splitlines() if line)
        if new := [line for line in lines if digest(line) not in told]:
            try:
                _post(city, event, new[:_MESSAGES_SENT])
            except (OSError, ValueError, http.client.HTTPException, SettingsError) as error:
                # The address is a secret, and some errors quote it.
                return [
                    f"The webhook could not be told "
                    f"({error if isinstance(error, OSError | SettingsError) else 'check its address'})."
                ]
            with replacing(log) as draft:
                draft.write_text(json.dumps({day: [*told, *map(digest, new)]}))
    return []


def _post(city: City, event: str, messages: list[str]) -> None:
    """`text` is what Slack and its like show. They take <, > and & as markup."""
    text = html.escape("\n".join([f"{city.name}: {event.replace('_', ' ')}", *messages]), quote=False)
    body = json.dumps({"text": text, "city": city.name, "event": event, "messages": messages}).encode()
    request = urllib.request.Request(expand(city.schedule.webhook or ""), body, {"Content-Type": "application/json"})
    if request.type not in ("http", "https"):
        raise ValueError(request.type)
    with urllib.request.urlopen(request, timeout=_TIMEOUT_S) as response:
        if response.url != request.full_url:  # the body is dropped on the way
            raise OSError("it redirects; give its final address")
