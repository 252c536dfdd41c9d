"""Incidents in traffic tweets, and vehicles in London's camera frames."""

import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from PIL import Image

from arterial.city.models import Images
from arterial.evaluation import metrics
from arterial.pretrained import Pretrained
from arterial.text import lexicon
from arterial.text.words import plain_text
from benchmarks import data
from benchmarks.measure import arterial, timed

_LABELS = {0: "none", 1: "incident", 2: "condition"}
_SETTINGS = """name = "Tweets"\ntimezone = "UTC"\n[[texts]]\npath = "posts.csv"\nmax_silence_hours = 0
[[text_labels]]\npath = "labels.csv"\n"""
_OVERLAP = 0.5


def tweets(scratch, more=""):
    """The test file is read as a city's posts, seven hours apart so that none is a repeat of another."""
    (city := Path(scratch) / "tweets").mkdir()
    train, test = (
        pd.read_csv(data.DATA / f"text-traffic-tweets/{name}.csv.gz").fillna("") for name in ("train", "test")
    )
    train.replace({"label": _LABELS}).to_csv(city / "labels.csv", index=False)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(
        7 * test.groupby(test["text"].str.lower().str.replace(r"\W", "", regex=True)).cumcount(), "h"
    )
    test[["text"]].assign(time=times).to_csv(city / "posts.csv", index=False)
    (city / "city.toml").write_text(_SETTINGS + more)
    print(f"tweets, from files to the report: {arterial('run', city)}")
    with duckdb.connect(city / "warehouse.duckdb", read_only=True) as db:
        kinds = db.sql("SELECT row_number - 1 AS row, kind FROM text_readings").df().set_index("row")["kind"]
        is_new = ~test.index.isin(
            db.sql("SELECT t.row_number - 1 AS row FROM texts AS t SEMI JOIN text_labels USING (wording)").df()["row"]
        )
    truth, guess = (
        test["label"].map(_LABELS).to_numpy(object),
        kinds.reindex(test.index).fillna("none").to_numpy(object),
    )
    print(
        f"  macro-F1 {metrics.macro_f1(truth, guess).value:.4f} on {len(test):,}; "
        f"{len(test) - len(kinds)} were rejected, and count as none"
    )
    print(
        f"  {metrics.macro_f1(truth[is_new], guess[is_new]).value:.4f} on the {is_new.sum():,} whose wording "
        "is not in the labels"
    )
    flagged = np.array([bool(lexicon.read(plain_text(text)).kind) for text in test["text"]])
    found = metrics.precision(truth != "none", flagged).value, metrics.recall(truth == "incident", flagged).value
    print(
        "  with no labels: {:.3f} of those flagged are about traffic, and {:.3f} of the incidents are flagged".format(
            *found
        )
    )


def cameras(name="facebook/detr-resnet-50"):
    """Best first, each vehicle that is found takes the free box that it overlaps most. Kinds are not compared."""
    from arterial.imagery.detecting import VEHICLES, detect, overlaps

    folder, rows = data.DATA / "cameras-london-jamcams/frames", []
    detector, least = Pretrained("detector", name, name), Images().min_score

    def count(file, labelled):
        found = detect(Image.open(folder / file), detector, least)
        boxes, free = found.boxes[np.isin(found.kinds, VEHICLES)], np.ones(len(labelled), bool)
        for fits in overlaps(boxes, labelled[["xmin", "ymin", "xmax", "ymax"]].to_numpy()):
            free[(fits * free).argmax()] &= (fits * free).max() < _OVERLAP
        rows.append((len(labelled), len(boxes), (~free).sum(), found.counts()["person_count"]))

    seconds = [timed(count, *group).wall_s for group in pd.read_csv(folder / "boxes.csv").groupby("file")]
    true, said, right, people = np.transpose(rows)
    print(
        f"London, {len(rows)} frames, {true.sum()} boxes: "
        f"precision {right.sum() / said.sum():.3f}, recall {right.sum() / true.sum():.3f}"
    )
    print(
        f"  count error {np.abs(said - true).mean():.2f} of {true.mean():.1f} a frame, bias {(said - true).mean():+.2f}"
    )
    print(f"  {people.sum()} people, who are not labelled; {np.median(seconds):.2f} s a frame")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        tweets(scratch)
    cameras()
