"""The time and memory from Porto's links to a matcher that is ready, each side in a process of its own."""

import sys
from pathlib import Path

import arterial
from benchmarks import data, peer
from benchmarks.measure import python, timed


def status_mb(name):
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(name))
    return int(line.split()[1]) / 1024


def measure(who):
    """Memory is the peak above what the process held with the links read and, for Arterial, its code loaded."""
    network = data.porto_network()
    if who == "Arterial":
        arterial.Matcher(arterial.Network(network.links[:50]))
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = status_mb("VmRSS")
    cost = timed(arterial.Matcher, network) if who == "Arterial" else timed(peer.prepare, network, 1500)
    print(f"{cost.wall_s:.1f} s ({cost.cpu_s:.1f} CPU s), {status_mb('VmHWM') - before:,.0f} MB")


def main():
    for who in ("Arterial", "fastmm"):
        print(f"Porto ready to match, {who}: {python('-m', __name__, who).output.strip()}")


if __name__ == "__main__":
    measure(sys.argv[1])
