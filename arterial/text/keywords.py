"""The words that set a text apart from the others."""

import math
from collections import Counter
from collections.abc import Sequence

_COUNT = 5
_EMPTY = frozenset(
    """about after all also an and any are as at be been before but by can
    could did do does for from get got had has have he her here him his
    how if in into is it it's its just me more my near no not now of off
    on one or our out over she so some than that the their them then
    there they this to too until up us very was we were what when where
    which while who why will with would you your i'm don't 一个 一起 我们 你们
    他们 这个 那个 已经 因为 所以 但是 没有 发生 目前 现在 可以 什么 就是 还是 附近""".split()  # noqa: SIM905
)


def keywords(texts: Sequence[Sequence[str]]) -> list[list[str]]:
    """Of each text's tokens, those with the highest TF-IDF among these texts."""
    counts = [Counter(t for t in tokens if len(t) > 1 and not t.isdigit() and t not in _EMPTY) for tokens in texts]
    rarity = {t: 1 + math.log(len(texts) / n) for t, n in Counter(t for own in counts for t in own).items()}
    weights = ({token: (1 + math.log(count)) * rarity[token] for token, count in own.items()} for own in counts)
    return [sorted(own, key=own.__getitem__, reverse=True)[:_COUNT] for own in weights]
