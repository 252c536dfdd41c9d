"""News and social posts."""

import numpy as np
import pyarrow as pa

from arterial.arrays import as_before, first_true, numbers_of, seconds
from arterial.city.entries import Files
from arterial.lake.store import digest
from arterial.quality.rules import FAULT, READ, Rule
from arterial.sources.cleaning import Cleaner
from arterial.sources.declaration import Cells, Source
from arterial.tables.columns import LAT, LON, TIME
from arterial.tables.declaration import Column, label
from arterial.text.words import is_chinese, plain_text, spelled_out, tokens

MAX_CHARS = 100_000
REPEAT_HOURS = 6  # after which the same words may be news again
_ROAD_M, _ELSEWHERE_DEG = 100, 0.002


def plain_cells(cells: Cells, options: Files) -> Cells:
    """As it is read, so that not even the raw rows hold a name, a phone number or a plate."""
    given = cells["text"].cast(pa.string()).fill_null("").to_pylist()
    is_long = np.array([len(text) > MAX_CHARS for text in given])
    texts = ["" if too_long else plain_text(text) for text, too_long in zip(given, is_long, strict=True)]
    words = ["".join(spelled_out(text)) for text in texts]
    problems = first_true({"too_long": is_long, "no_words": np.array([not found for found in words])})
    return cells | {
        "text": pa.array(texts),
        "wording": pa.array([digest(found) for found in words]),
        "problem": problems,
    }


TEXTS = Source(
    "texts",
    (
        Column("wording", "VARCHAR", "A digest of its words, the same for its copies."),
        TIME.meaning("When it was published."),
        Column("text", "VARCHAR", "Its text, without markup, links, user names, phone numbers and plates."),
        label("channel", "Where it was published, as the file has it."),
        Column("user_id", "VARCHAR", "A keyed hash of its author's id.", required=False, is_personal=True),
        LON.optional(),
        LAT.optional(),
    ),
    series=("wording",),
    stamps=("wording",),
    clean_name="texts",
    period="month",
    refine=plain_cells,
)


class TextCleaner(Cleaner):
    source = TEXTS
    table = TEXTS.clean_table(
        "Every article and post that passed the cleaning rules.",
        Column("language", "VARCHAR", "`zh` if it has Chinese characters, and `en` otherwise."),
        Column("tokens", "VARCHAR[]", "Its words in lower case, with abbreviations in full."),
        Column("link_ids", "VARCHAR[]", "The links that it is about. Empty if that is not known."),
        label("placed_by", "How they were found.", "position", "junction", "road"),
    )
    uses_roads = True
    rules = (
        Rule("too_long", f"It has over {MAX_CHARS:,} characters.", READ),
        Rule("no_words", "It has no words, but for links and names.", READ, counts_toward_breach=False),
        Rule(
            "repeat",
            f"The same words came in the {REPEAT_HOURS} hours before, and from no other place.",
            FAULT,
            counts_toward_breach=False,
        ),
    )

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        """Each is held against the last that was kept, so a daily notice is not one endless repeat."""
        time, place = seconds(rows["time"]), np.column_stack([numbers_of(rows, name) for name in ("lon", "lat")])
        is_repeat, kept = as_before(rows, ["wording", "problem"]), 0
        for row in np.flatnonzero(is_repeat).tolist():
            kept = kept if is_repeat[row - 1] else row - 1
            is_elsewhere = np.hypot(*(place[row] - place[kept])) > _ELSEWHERE_DEG
            is_repeat[row] = time[row] - time[kept] <= REPEAT_HOURS * 3600 and not is_elsewhere
        return {"fault": first_true({"repeat": is_repeat})}

    def derive(self, kept: pa.Table) -> dict[str, pa.Array]:
        """A name comes before a position, which is where the writer was."""
        texts = kept["text"].to_pylist()
        link_ids: list[list[str]] = [[] for _ in texts]
        placed_by: list[str | None] = [None] * len(texts)
        if self.roads:
            from arterial.network.placing import nearest_road
            from arterial.text.places import gazetteer

            near = (
                nearest_road(self.roads, numbers_of(kept, "lon"), numbers_of(kept, "lat"), _ROAD_M)
                .groupby("point")["link"]
                .agg(list)
                .to_dict()
            )
            for number, text in enumerate(texts):
                links, method = gazetteer(self.roads).find(text)
                if number in near and (not len(links) or (method == "road" and np.isin(near[number], links).any())):
                    links, method = near[number], "position"
                link_ids[number], placed_by[number] = list(self.roads.link_ids[links]), method if len(links) else None
        return {
            "language": pa.array(["zh" if is_chinese(text) else "en" for text in texts], pa.string()),
            "tokens": pa.array(map(tokens, texts), pa.list_(pa.string())),
            "link_ids": pa.array(link_ids, pa.list_(pa.string())),
            "placed_by": pa.array(placed_by, pa.string()),
        }
