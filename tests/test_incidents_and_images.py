"""Reading texts and pictures. The sentences and their kinds are model-labelled."""

import io
import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import Image

from arterial.text.keywords import keywords
from arterial.text.lexicon import read
from tests.towns import HELSINKI, MONDAY, arterial, grid, places, times, write_lines

TEXTS, LABELS = '[[texts]]\npath = "posts.csv"\n', '[[text_labels]]\npath = "labels.csv"\n'


@pytest.mark.parametrize(
    ("text", "kind", "is_over", "mood"),
    [
        ("Two cars collided on the ring road, awful delays", "crash", False, -1),
        ("Disabled truck in the right ln of I-95 SB", "breakdown", False, 0),
        ("CLEARED: debris on the motorway", "hazard", True, 1),
        ("The crash on Elm St is being cleared", "crash", False, 0),
        ("No accidents on the bridge today, a smooth ride", None, False, 1),
        ("Crash on I-95 has not yet been cleared", "crash", False, 0),
        ("Road closed, will be reopened at 5pm", "closure", False, 0),
        ("三环追尾,预计10点恢复通行", "crash", False, 0),
        ("No debris or closures on the bridge, and ice cream", None, False, 0),
        ("My laptop crashed again", None, False, -1),
        ("Not a good day", None, False, -1),
        ("东三环两车追尾,太堵了", "crash", False, -1),
        ("长安街施工已结束,恢复通行", "roadworks", True, 1),
        ("今天路上没有拥堵,很顺畅", None, False, 1),
        ("机场高速路面结冰", "weather", False, 0),
    ],
)
def test_the_lexicon(text, kind, is_over, mood):
    found = read(text)
    assert (found.kind, found.is_over, np.sign(found.sentiment)) == (kind, is_over, mood)


def test_keywords_are_the_rare_words():
    assert keywords([["the", "road", "tanker", "12"], ["road", "shut"], ["a"]]) == [
        ["tanker", "road"],
        ["shut", "road"],
        [],
    ]


def test_incidents_are_by_link_and_time_with_no_labels(town):
    write_lines(
        town.folder / "roads.geojson", grid(), name=["Harbour Way" if name == "a0-b0" else None for name in grid()]
    )
    posts = pd.DataFrame(
        {"time": times(3), "text": ["Crash on Harbour Way", "Nice view from Harbour Way", "高速上堵车"]}
    )
    town.using(TEXTS, posts_csv=posts).built()
    assert town.sql("SELECT link_id, minute(time), kind, method FROM incidents ORDER BY ALL") == [
        ("a0-b0", 0, "crash", "lexicon"),
        ("a0-b0:r", 0, "crash", "lexicon"),
        (None, 10, "congestion", "lexicon"),
    ]
    assert town.one("SELECT count(*) FROM texts JOIN text_readings USING (file, row_number)") == 3


def labelled():
    kinds = {"Moose": ["moose on", "elk crossing"], "No": ["crash course at", "sunny by"]}
    spots = [
        f"{side} {place}" for side, place in product(("north", "south", "old", "new"), ("gate", "quay", "park", "mill"))
    ]
    return pd.DataFrame(
        [(f"{a} {b} road", k) for k, own in kinds.items() for a, b in product(own, spots)], columns=["Text", "Label"]
    )


POSTS = pd.DataFrame({"time": times(3), "text": ["a moose on the road", "crash course on road law", "路上追尾"]})


def test_a_labelled_file_teaches_new_kinds_and_other_languages_keep_the_lexicon(town):
    town.using(TEXTS + LABELS, roads=False, posts_csv=POSTS, labels_csv=pd.concat([labelled(), labelled()[:5]])).built()
    assert town.sql("SELECT kind, method FROM text_readings ORDER BY time") == [
        ("moose", "text-1"),
        (None, "text-1"),
        ("crash", "lexicon"),
    ]
    scores = "SELECT model, value FROM evaluations WHERE split = 'test' AND scenario <> 'all' AND metric = 'micro_f1'"
    assert dict(town.sql(scores))["classifier"] == 1 > dict(town.sql(scores))["lexicon"]
    assert town.rejected() == {"repeat": 5}

    (problem,) = town.write(labels_csv=labelled().replace("No", "quiet")).problems()
    assert "no text is labelled `none`" in problem
    assert town.write(posts_csv=POSTS[:1]).problems() == [problem]
    assert town.sql("SELECT kind FROM incidents") == [("moose",)]
    assert not any("quay" in pd.read_parquet(path).to_csv() for path in town.folder.glob(".arterial/data/*/*"))
    assert town.write(labels_csv=labelled()[::8]).built().sql("SELECT DISTINCT method FROM text_readings") == [
        ("lexicon",)
    ]


def test_a_few_labels_do_not_unlearn_the_lexicon(town, real_data):
    tweets = pd.read_csv(real_data / "text-traffic-tweets/train.csv.gz").sample(1500, random_state=0)
    labels = pd.concat([tweets[tweets["label"] == label][:count] for label, count in ((0, 90), (1, 12))])
    posts = tweets[tweets["label"] == 1][12:].assign(time=MONDAY + " 08:00")
    town.using(TEXTS + LABELS, roads=False, posts_csv=posts, labels_csv=labels).built()
    assert town.one("SELECT avg((kind IS NOT DISTINCT FROM 'incident' OR method = 'lexicon')::INT) FROM incidents") == 1
    assert town.one("SELECT count(kind) / count(*) FROM text_readings") > 0.88


def test_a_text_encoder_loads_from_a_folder(town):
    import transformers

    words = sorted({word for text in labelled()["Text"] for word in text.split()})
    vocabulary = {word: number for number, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    transformers.BertTokenizer(vocabulary).save_pretrained(town.folder / "tiny")
    shape = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(vocabulary), **shape)).save_pretrained(
        town.folder / "tiny"
    )
    town.using(
        f'{TEXTS}{LABELS}[models.text]\nencoder = "tiny"', roads=False, posts_csv=POSTS, labels_csv=labelled()
    ).built()
    assert town.sql("SELECT DISTINCT method FROM text_readings") == [("text-1",)]
    assert town.one("SELECT arg_min(kind, time) FROM text_readings") == "moose"

    (town.folder / "tiny/model.safetensors").rename(town.folder / "tiny/pytorch_model.bin")
    (town.folder / "tiny").rename(town.folder / "pickled")
    (problem,) = town.using(f'{TEXTS}{LABELS}[models.text]\nencoder = "pickled"', roads=False).problems()
    assert "`models.text.encoder`: pickled cannot be loaded" in problem
    assert ("text_model", None) in town.computed()  # as a hub may be back


def picture(seed):
    Image.fromarray(np.random.default_rng(seed).integers(255, size=(64, 64, 3), dtype=np.uint8)).save(
        file := io.BytesIO(), "PNG"
    )
    return file.getvalue()


def test_frames_and_tiles_get_vectors_that_outlast_their_files(town):
    import transformers

    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 12], depths=[1, 1])
    transformers.ResNetModel(config).save_pretrained(town.folder / "tiny")
    (town.folder / "tiny/preprocessor_config.json").write_text(
        '{"image_processor_type": "ViTImageProcessor", "size": 32}'
    )
    place = rasterio.transform.from_bounds(
        *HELSINKI.to_degrees(-1000, -1000), *HELSINKI.to_degrees(2000, 2000), 200, 200
    )
    with rasterio.open(town.folder / "scene.tif", "w", "GTiff", 200, 200, 2, "EPSG:4326", place, "float32") as file:
        file.write(np.random.default_rng(0).uniform(0.05, 0.4, (2, 200, 200)))
    sources = """[[camera_images]]\npath = "gps"\nsites = "sites.csv"\n[[rasters]]\npath = "scene.tif"
        bands = { red = 1, nir = 2 }\n[models.images]\nencoder = "tiny" """
    (first := town.folder / f"gps/cam_{MONDAY}_080000.png").write_bytes(picture(0))
    town.using(sources, sites_csv=places("camera_id", cam=(100, 0))).built()
    assert town.sql("SELECT sum(len(link_ids)), min(len(embedding)) FROM tile_embeddings") == [(120, 12)]

    before = town.sql("SELECT time, embedding FROM frame_embeddings")
    first.unlink()
    (town.folder / f"gps/cam_{MONDAY}_090000.png").write_bytes(picture(1))
    kept, new = town.built().sql("SELECT time, embedding FROM frame_embeddings ORDER BY time")
    assert ([kept], new[1] != kept[1]) == (before, True)


def test_detr_counts_londons_vehicles_on_two_days_at_once(real_data, town):
    """The model comes from the hub. A slip in renaming its weights would leave it blind."""
    folder = real_data / "cameras-london-jamcams/frames"
    truth = pd.read_csv(folder / "boxes.csv").groupby("file").size().iloc[[0, -1]]
    for name in truth.index:
        shutil.copy(folder / name, town.folder / "gps")
    town.using('[[camera_images]]\npath = "gps"\n[models.images]\ndetector = "facebook/detr-resnet-50"', roads=False)
    result = arterial("run", town.folder, "--until", "frame_counts")
    assert result.returncode == 0, result.stderr
    counts = np.ravel(town.sql("SELECT vehicle_count FROM frame_counts ORDER BY time"))
    assert counts / truth.to_numpy() == pytest.approx([1, 1], abs=0.6)
