"""How the report writes numbers, times and the names of models."""

from datetime import date

from arterial.language import say

_BLANK = "\N{EN DASH}"
_WEEKDAYS = (say("Mon"), say("Tue"), say("Wed"), say("Thu"), say("Fri"), say("Sat"), say("Sun"))
_MODELS = {
    "autoencoder": say("autoencoder"),
    "base_rate": say("base rate"),
    "blend": say("blend"),
    "calibrated_persistence": say("calibrated persistence"),
    "calibrated_rule": say("calibrated rule"),
    "chance": say("chance"),
    "classifier": say("classifier"),
    "distance": say("distance"),
    "free_flow": say("free-flow speeds, rescaled"),
    "fused": say("fused network"),
    "habits": say("habits"),
    "interpolation": say("interpolation"),
    "jaccard": say("shared links (Jaccard)"),
    "k_means": "k-means",
    "ka2m2+features+graph": say("KA2M2 with features and graphs"),
    "last_value": say("last value"),
    "last_week": say("count of a week before"),
    "learned_timing": say("profiles, with learned turn times"),
    "lexicon": say("lexicon"),
    "lightgbm": say("boosted trees"),
    "link_history": say("link history"),
    "link_history_by_class": say("link history by class"),
    "site_history": say("site history"),
    "link_sum": say("sum of profile times"),
    "low_rank": say("low-rank completion"),
    "majority": say("always the commonest"),
    "map": say("the map's features"),
    "mean_by_class": say("mean by class"),
    "mlp": say("perceptron"),
    "nearest_of_class": say("nearest links of its class"),
    "persistence": say("persistence"),
    "profile": say("weekly profile"),
    "profile_sum": say("sum of profile times"),
    "rule": say("physical rule"),
    "scaled_sum": say("that sum, scaled"),
    "seasonal_mean": say("seasonal mean"),
    "st_resnet": say("residual CNN"),
    "svm": "SVM",
    "toast": "Toast",
    "toast_and_map": say("Toast and the map's features"),
    "toast_and_nearest": say("Toast and the nearest links"),
    "two_networks": say("two networks and a regression"),
}


def model_name(model: str) -> str:
    return _MODELS.get(model, model)


def road_name(name: str | None) -> str:
    return name or say("Unnamed road")


def number(value: float | None, decimals: int = 0) -> str:
    return _BLANK if value is None else f"{value:,.{decimals}f}"


def figure(value: float | None) -> str:
    """With as many decimals as its size calls for."""
    is_whole = value is None or isinstance(value, int) or abs(value) >= 100
    return number(value, 0 if is_whole else 1 if abs(value or 0) >= 1 else 2)


def percent(share: float | None) -> str:
    """Never rounded to all or nothing when it is neither."""
    if share is None:
        return _BLANK
    return "<0.1%" if 0 < share < 0.001 else ">99.9%" if 0.999 < share < 1 - 1e-9 else f"{share:.1%}"


def change(share: float | None) -> str:
    return _BLANK if share is None else f"{share:z.1%}"


def hour(value: int | None) -> str:
    return _BLANK if value is None else f"{value:02}:00"


def day(value: date) -> str:
    return say("{day:%-d %B %Y}", day=value)


def weekday(value: date) -> str:
    return _WEEKDAYS[value.weekday()]


FILTERS = {one.__name__: one for one in (model_name, road_name, number, figure, percent, change, hour, day)}
