"""The real data sets, cut as the protocols say. `ARTERIAL_DATA` names their folder."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import arterial

DATA = Path(os.environ.get("ARTERIAL_DATA", "../shared/data")).resolve()


def example(name, folder):
    """A copy of an example's settings, in a folder with nothing built."""
    os.environ["ARTERIAL_DATA"] = str(DATA)
    folder.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "examples" / name / "city.toml", folder)
    return folder


def san_francisco_fixes(db):
    """All the cabs' rows, as the table `fixes`."""
    db.execute(
        f"""CREATE TABLE fixes AS SELECT dense_rank() OVER (ORDER BY filename) AS cab, time, lon, lat, occupied
        FROM read_csv('{DATA}/sf-cabspotting/cabs/*.gz', names = [lat, lon, occupied, time], sep = ' ', filename =
        true)"""
    )


def san_francisco_with_files(folder, more=""):
    """The example's map, with `gps/*` as its GPS files. Returns that folder."""
    settings = example("san-francisco", folder) / "city.toml"
    settings.write_text(
        settings.read_text().partition("[[gps]]")[0] + f'[[gps]]\npath = "gps/*"\nmax_silence_hours = 0\n{more}'
    )
    (folder / "gps").mkdir()
    return folder / "gps"


def porto_network():
    return arterial.read_network(DATA / "porto-taxi/porto_portugal.osm.pbf")


def porto_trips(name="train_1500"):
    """Trips of two or more fixes."""
    rows = pd.read_csv(DATA / f"porto-taxi/{name}.csv.gz", dtype={"TRIP_ID": str}).drop_duplicates("TRIP_ID")
    rows["place"] = rows["POLYLINE"].map(json.loads)
    fixes = rows[rows["place"].map(len) >= 2].explode("place", ignore_index=True)
    seconds = fixes["TIMESTAMP"] + 15 * fixes.groupby("TRIP_ID").cumcount()
    lon, lat = np.array(fixes["place"].tolist()).T
    time = pd.to_datetime(seconds, unit="s", utc=True)
    return pd.DataFrame(
        {"vehicle_id": fixes["TRIP_ID"].str[-8:], "trip_id": fixes["TRIP_ID"], "time": time, "lon": lon, "lat": lat}
    )


def san_francisco_network():
    return arterial.read_network(DATA / "sf-cabspotting/network/edges.shp", direction="as_drawn")


def san_francisco_trips(network):
    """Occupied runs of five or more fixes, with no gap over 180 s, wholly inside the map's box."""
    fixes = pd.concat(
        pd.read_csv(path, sep=" ", names=["lat", "lon", "occupied", "seconds"])
        .sort_values("seconds", kind="stable")
        .assign(vehicle_id=str(number))
        for number, path in enumerate(sorted(DATA.glob("sf-cabspotting/cabs/*.gz")))
    ).reset_index(drop=True)
    new_cab = fixes["vehicle_id"] != fixes["vehicle_id"].shift()
    run = (new_cab | (fixes["occupied"].diff() != 0) | (fixes["seconds"].diff() > 180)).cumsum()
    west, south, east, north = network.links.total_bounds
    inside = fixes["lon"].between(west, east) & fixes["lat"].between(south, north)
    keep = (fixes["occupied"] == 1) & inside.groupby(run).transform("all") & (run.groupby(run).transform("size") >= 5)
    fixes = fixes.assign(trip_id=run.astype(str), time=pd.to_datetime(fixes["seconds"], unit="s", utc=True))
    return fixes.loc[keep, ["vehicle_id", "trip_id", "time", "lon", "lat"]].reset_index(drop=True)


def kubicka_tracks():
    """Each track's name, network, fixes and true link ids."""
    for folder in sorted(DATA.glob("kubicka-2015/track-*")):
        network = arterial.read_network(folder / "roads.parquet", direction="as_drawn")
        fixes = pd.read_csv(folder / "gps.csv.gz", parse_dates=["time"])
        yield folder.name, network, fixes, pd.read_csv(folder / "truth.csv", dtype=str)["link_id"]
