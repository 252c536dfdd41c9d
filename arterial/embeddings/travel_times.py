"""How long a route takes from a given departure, with an 80% interval.

It starts from the sum of the links' profile times. Boosted trees correct that from the route's vector and its shape.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from arterial.arrays import Array
from arterial.embeddings.paths import Paths
from arterial.embeddings.toast import Toast, hours_of
from arterial.features.calendar import Calendar
from arterial.learning.examples import Examples
from arterial.learning.model import Estimates, Model
from arterial.storable import storable

SCENARIOS, _KM_EDGES = ("under 2 km", "2 to 5 km", "over 5 km"), (2, 5)


@storable
@dataclass(frozen=True)
class Paces:
    """What is known of each link: the three parts of its `Week`, and `[link, east, north, first or last heading]`."""

    week: list[Array]
    shapes: Array
    scale: float = 1  # of real durations to summed profile times

    def examples(self, paths: Paths, calendar: Calendar, vectors: Mapping[str, Array]) -> Examples:
        """`vectors` are by route. A link's hour is that in which the profile would have the vehicle reach it."""
        (mean, spread, counts), start_s = self.week, paths.trips["start_s"].to_numpy()
        (hour, kind), route, links = hours_of(start_s, calendar), paths.route_of_link, paths.links
        first, last, rests = paths.starts, paths.starts + paths.sizes - 1, calendar.rests[kind]
        later_s = np.zeros(len(links))
        for _ in range(2):
            cells = links, (hour[route] + later_s / 3600).astype(int) % 24 + 24 * rests[route]
            link_s = paths.driven_m * 3.6 / np.exp(mean[cells], dtype=float)
            later_s = (passed := np.cumsum(link_s) - link_s) - passed[first][route]
        summed, length_m = np.maximum(paths.total(link_s), 1), np.maximum(paths.total(paths.driven_m), 1)
        unrest, (east, north, first_heading, last_heading) = spread[cells].astype(float), self.shapes[links].T
        turn = (first_heading - np.roll(last_heading, 1) + np.pi) % (2 * np.pi) - np.pi
        turn[first] = 0
        expected = paths.total(link_s * np.exp(unrest**2 / 2)) / summed
        features = {
            "summed_s": summed,
            "length_m": length_m,
            "profile_kmh": length_m / summed * 3.6,
            "link_count": paths.sizes,
            "unrest": paths.total(link_s * unrest) / summed,
            "support": paths.total(link_s * np.log1p(counts[cells])) / summed,
            "unseen_share": paths.total(link_s * (counts[cells] == 0)) / summed,
            "fast_share": paths.total(link_s * (mean[cells] > np.log(50))) / summed,
            "slow_share": paths.total(link_s * (mean[cells] < np.log(15))) / summed,
            "left_turns": paths.total(turn < -0.6) / summed,
            "right_turns": paths.total(turn > 0.6) / summed,
            "u_turns": paths.total(np.abs(turn) > 2.7),
            "directness": np.hypot(east[last] - east[first], north[last] - north[first]) / length_m,
            **{
                f"{n}_{end}": v[at]
                for n, v in (("east", east), ("north", north))
                for end, at in enumerate((first, last))
            },
            "hour": hour,
            "kind_of_day": kind,
            **{f"{name}_{axis}": one for name, own in vectors.items() for axis, one in enumerate(own.T)},
        }
        steps = np.column_stack([np.ones(len(paths)), np.full(len(paths), self.scale), expected])
        took_s = paths.trips.get("end_s", np.nan) - paths.trips["start_s"]
        return Examples(
            names=list(features),
            table=np.column_stack([*features.values()]).astype(np.float32),
            window=np.zeros((len(paths), 0, 0), np.float32),
            step_names=["profile_sum", "scaled_sum", "expected_sum"],
            steps=steps[:, None].astype(np.float32),
            guess_count=3,
            target=(took_s.to_numpy() / summed)[:, None].astype(np.float32),
            group=np.searchsorted(_KM_EDGES, length_m / 1000)[:, None],
            series=np.zeros(len(paths), int),
            instant=start_s.astype(np.int64),
            level=summed.astype(np.float32),
            doubt=features["unseen_share"][:, None].astype(np.float32) ** 2,
            ids=["routes"],
            graphs={},
        )


def estimate(model: Model, toast: Toast, paths: Paths, calendar: Calendar) -> Estimates:
    """[route, 1], in seconds."""
    return model.estimate(model.background.examples(paths, calendar, {"toast": toast.embed(paths)}))
