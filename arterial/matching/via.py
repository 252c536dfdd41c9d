"""The route that a vehicle seen at a few points in turn would most likely have taken."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from arterial.errors import SettingsError
from arterial.matching.matcher import Matcher

_SECONDS_BETWEEN_POINTS = 3600  # long enough for the matcher to believe any route


def route_through(matcher: Matcher, via: Sequence[Sequence[float]], subject: str) -> pd.DataFrame:
    """Rows as in `link_traversals`, whose times mean nothing. `subject` starts the message if there is no route."""
    (lon, lat), time = np.transpose(via), pd.to_datetime(np.arange(len(via)) * _SECONDS_BETWEEN_POINTS, unit="s")
    traversals, _, fixes = matcher.explain(pd.DataFrame({"trip_id": "via", "time": time, "lon": lon, "lat": lat}))
    if (fixes["reason"] != "matched").any() or traversals["part"].any():
        point = int((fixes["reason"] != "matched").argmax()) + 1
        raise SettingsError(
            f"{subject}: no direct route passes through all of `via`; see point {point} and on. Give "
            "[lon, lat] pairs on the road, in the direction of travel."
        )
    return traversals
