"""Fixes a second through `Matcher.match`, against fastmm in the same minute: `python -m benchmarks.speed`."""

import statistics
import time

import arterial
from benchmarks import data, peer

ROUNDS = 7


def timed(work, *arguments):
    """CPU and wall seconds."""
    cpu, wall = time.process_time(), time.perf_counter()
    work(*arguments)
    return time.process_time() - cpu, time.perf_counter() - wall


def compare(name, network, fixes, bound_m):
    theirs, trips = peer.prepare(network, bound_m), peer.trajectories(network, fixes)
    one, two = arterial.Matcher(network, threads=1), arterial.Matcher(network, threads=2)
    one.match(fixes)
    rounds = [
        (timed(peer.match, theirs, trips), timed(one.match, fixes), timed(two.match, fixes)) for _ in range(ROUNDS)
    ]
    (peer_cpu, _), (own_cpu, one_wall), (_, two_wall) = (
        map(statistics.median, zip(*times, strict=True)) for times in zip(*rounds, strict=True)
    )
    print(
        f"{name}, {len(fixes):,} fixes on {len(network.links):,} links: "
        f"{len(fixes) / own_cpu:,.0f} a CPU second against "
        f"fastmm's {len(fixes) / peer_cpu:,.0f} ({peer_cpu / own_cpu:.1f}x); {one_wall / two_wall:.2f}x on two threads"
    )


def main():
    compare("Porto", data.porto_network(), data.porto_trips(), 1500)
    network = data.san_francisco_network()
    compare("San Francisco", network, data.san_francisco_trips(network), 3000)


if __name__ == "__main__":
    main()
