"""How right the matcher's routes are."""

import numpy as np

import arterial
from benchmarks import data

RATES_S = (1, 15, 30, 60)


def mismatch_m(matched, truth, lengths):
    """Length added plus length missed, over multisets of directed links."""
    surplus = matched.value_counts().sub(truth.value_counts(), fill_value=0)
    return (surplus.abs() * lengths[surplus.index]).sum()


def thinned(fixes, every):
    """Every nth fix plus the first and last, at five evenly spaced phases."""
    for phase in sorted({every * fifth // 5 for fifth in range(5)}):
        yield fixes.iloc[np.unique(np.r_[0, phase : len(fixes) : every, len(fixes) - 1])]


def kubicka_mismatch():
    """The pooled share at each rate. A track is one trip, as it is for the peers."""
    wrong, true = dict.fromkeys(RATES_S, 0.0), dict.fromkeys(RATES_S, 0.0)
    for name, network, fixes, truth in data.kubicka_tracks():
        matcher, lengths = arterial.Matcher(network), network.links.set_index("link_id")["length_m"]
        truth = truth[truth.isin(lengths.index)]  # a link of no length is not read, and weighs nothing
        for rate in RATES_S:
            for sample in thinned(fixes.assign(trip_id=name), rate):
                wrong[rate] += mismatch_m(matcher.match(sample)["link_id"], truth, lengths)
                true[rate] += lengths[truth].sum()
    return {rate: wrong[rate] / true[rate] for rate in RATES_S}


def wholeness(matcher, fixes):
    """The share of trips with one connected path that uses 90% of their fixes, and route over GPS length."""
    _, trips, reasons = matcher.explain(fixes)
    whole = (trips["part_count"] == 1) & (trips["matched_fix_count"] >= 0.9 * trips["fix_count"])
    kept = fixes[reasons["reason"] == "matched"]
    steps = np.hypot(*np.diff(matcher.network.projection.to_metres(kept["lon"].to_numpy(), kept["lat"].to_numpy())))
    kept_m = steps[kept["trip_id"].to_numpy()[1:] == kept["trip_id"].to_numpy()[:-1]].sum()
    return whole.mean(), trips["length_m"].sum() / trips["gps_length_m"].sum(), trips["length_m"].sum() / kept_m


def main():
    for rate, share in kubicka_mismatch().items():
        print(f"Kubicka route mismatch at {rate} s: {share:.2%}")
    share, ratio, kept_ratio = wholeness(arterial.Matcher(data.porto_network()), data.porto_trips())
    print(f"Porto trips in one piece: {share:.1%}; route length over GPS length: {ratio:.3f}")
    print(f"  over the GPS length without the fixes that were not matched: {kept_ratio:.3f}")
