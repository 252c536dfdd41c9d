"""The simulated city's other files: crashes, posts, app trips, road rules and rasters."""

import numpy as np
import rasterio
from rasterio.transform import from_bounds
from scipy.ndimage import gaussian_filter

from arterial.demo.scene import Scene

USERS = [f"simuser{number:03}" for number in range(60)]
_POSTS = (
    "Crash on {}, one ln blocked https://example.org/t/1",
    "Slow traffic on {} after the snow @simuser001",
    "Roadworks on {} until Friday",
    "{}发生追尾事故,车辆行驶缓慢",
    "{}路面结冰,请小心驾驶",
    "Lovely coffee near {} this morning",
)
_PIXELS = 96


def write_records(scene: Scene) -> None:
    random, days, names = scene.random, scene.end_s // 86_400, scene.network.links["name"]

    def anywhere(count: int, prefix: str = "") -> dict[str, object]:
        places = scene.places(random.choice(scene.traffic.stands, count))
        return {prefix + name: (places[name] + random.normal(0, 3e-5, count)).round(6) for name in ("lon", "lat")}

    crashes = scene.places(random.choice(scene.busy_links[:60], 3 * days), along=0.9)[["lon", "lat"]]
    severity = random.choice(["damage", "injury", "fatal"], len(crashes), p=[0.75, 0.24, 0.01])
    scene.save("crashes.csv", crashes.assign(time=scene.clock(scene.moments(len(crashes))), severity=severity))

    streets = names.iloc[scene.busy_links].dropna().unique()[:15]
    posts = [str(random.choice(_POSTS)).format(random.choice(streets)) for _ in range(12 * days)]
    scene.save(
        "posts.csv",
        {"time": scene.clock(scene.moments(len(posts))), "user_id": random.choice(USERS, len(posts)), "text": posts},
    )

    count = 90 * days
    trips = {
        "user_id": random.choice(USERS, count),
        "time": scene.clock(scene.moments(count)),
        "kind": random.choice(["trip", "search"], count),
        "mode": random.choice(["walk", "transit", "car", "bike"], count, p=[0.4, 0.3, 0.2, 0.1]),
    }
    scene.save("app-trips.csv", trips | anywhere(count, "origin_") | anywhere(count, "destination_"))

    rules = {
        "kind": ["speed_limit", "plate_ban", "closure"],
        "road": streets[:3],
        "speed_limit_kmh": [20, None, None],
        "plate_endings": [None, "1,6", None],
    }
    scene.save(
        "road-rules.csv",
        rules
        | {
            "hours": ["Mo-Fr 07:30-09:00", "Mo 07:00-20:00", None],
            "starts_at": [None, None, "2026-03-01"],
            "ends_at": [None, None, "2026-03-14"],
        },
    )

    hills, greenery = (gaussian_filter(random.normal(size=(_PIXELS, _PIXELS)), width) for width in (12, 3))
    green = np.clip(0.4 + greenery / greenery.std() / 4, 0, 1)
    bands = {
        "green": 0.1 - 0.03 * green,
        "red": 0.14 - 0.1 * green,
        "nir": 0.16 + 0.25 * green,
        "swir": 0.24 - 0.08 * green,
    }
    box = np.add(scene.network.bounds, [-0.004, -0.002, 0.004, 0.002])
    for name, layers in (("imagery", bands), ("elevation", {"height": 12 + 4 * hills / hills.std()})):
        place = {"crs": "EPSG:4326", "transform": from_bounds(*box, _PIXELS, _PIXELS)}
        with rasterio.open(
            scene.folder / f"raw/{name}.tif", "w", "GTiff", _PIXELS, _PIXELS, len(layers), dtype="float32", **place
        ) as file:
            file.write(np.array([*layers.values()], np.float32))
            file.descriptions = tuple(layers)
