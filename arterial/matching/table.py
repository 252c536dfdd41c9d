"""The bounded distance table: from each vertex, the cheapest legal route to each of its nearest vertices.

Rows are bounded by count, not distance, so memory is known beforehand and sparse country reaches further than a dense
centre. Near vertices have near numbers, so a row's targets fall in a few blocks of 64; a block is a bit mask, and
counting its bits finds a target's entry. An entry then needs only four bytes.
"""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from arterial.arrays import Array
from arterial.compiled import Records, inline, kernel, prefetch, record
from arterial.matching.frontier import Frontier, improves, new_frontier, reach, restart, settle_next
from arterial.matching.graph import NONE, TURN_COST, Graph

ENTRY = record(cost="u2", first_bearing="u1", arrival="u1")  # arrival: which of the target's incoming edges
BLOCK = record(mask="u8", number="i4", first_entry="i4")
# A row misses no route that is cheaper than `bound`, but for those through a banned turn, the nearest at `to_ban`.
ROW = record(first_block="i4", block_count="i4", bound="f4", to_ban="f4")

_STEPS_A_METRE = 4
_MAX_COST_M = 16_000
_ENTRY_BUDGET = 10_000_000
_ROW_SIZES = (128, 1024)
_ROWS_A_TASK = 2048
_BLOCKS_A_LINE = 4  # of the cache


class Table(NamedTuple):
    rows: Records
    blocks: Records
    entries: Records  # row, entry


def build_table(graph: Graph, threads: Executor) -> Table:
    size = len(graph.vertices) - 1
    width = int(min(np.clip(_ENTRY_BUDGET // size, *_ROW_SIZES), size))
    rows, entries = np.zeros(size, ROW), np.zeros((size, width), ENTRY)

    def fill(first: int) -> Array:
        last = min(first + _ROWS_A_TASK, size)
        part = Table(rows, np.empty((last - first) * width, BLOCK), entries)
        masks = np.zeros(size // 64 + 1, np.uint64)
        frontier = new_frontier(len(graph.vertices), len(graph.exits))
        used = _fill_rows(graph, part, first, last, frontier, masks, np.empty(width, np.int32))
        return np.array(part.blocks[:used])

    blocks = np.concatenate(list(threads.map(fill, range(0, size, _ROWS_A_TASK))), dtype=BLOCK)
    rows["first_block"] = np.cumsum(rows["block_count"]) - rows["block_count"]
    return Table(rows, blocks, entries)


@inline
def find_entry(table: Table, source: int, target: int) -> int:
    """The position of `target` in the row of `source`, or NONE."""
    row = table.rows[source]
    position, remaining = row.first_block, row.block_count
    while remaining > 1:
        half = remaining >> 1
        position += half if table.blocks[np.uint32(position + half)].number <= target >> 6 else 0
        remaining -= half
    block, bit = table.blocks[position], np.uint64(1) << np.uint64(target & 63)
    if block.number != target >> 6 or not block.mask & bit:
        return NONE
    return int(block.first_entry + _count_bits(block.mask & (bit - np.uint64(1))))


@inline
def expect_source(table: Table, source: int) -> None:
    """Fetch a row's blocks ahead of need. Waiting for memory is much of a look-up's time."""
    row = table.rows[source]
    for position in range(row.first_block, row.first_block + row.block_count, _BLOCKS_A_LINE):
        prefetch(table.blocks, position)


@inline
def expect_target(table: Table, source: int, target: int) -> None:
    """Likewise its entry, and with that those of the vertices near it."""
    prefetch(table.entries, source * table.entries.shape[1] + find_entry(table, source, target))


@inline
def last_edge(graph: Graph, table: Table, source: int, target: int, entry: int) -> int:
    """The edge by which the route from `source` arrives at `target`."""
    return int(graph.vertices[target].first_arrival + table.entries[source, entry].arrival)


@inline
def route_cost(graph: Graph, table: Table, off: int, onto: int) -> float:
    """The cost from the end of one edge to the start of another, turns included; infinite if not in the table."""
    before, after = graph.edges[off], graph.edges[onto]
    if before.head == after.tail:
        return float(TURN_COST[(after.start_bearing - before.end_bearing) & 255])
    position = find_entry(table, before.head, after.tail)
    if position == NONE:
        return np.inf
    entry = table.entries[before.head, position]
    arriving = graph.edges[last_edge(graph, table, before.head, after.tail, position)]
    turns = TURN_COST[(entry.first_bearing - before.end_bearing) & 255]
    turns += TURN_COST[(after.start_bearing - arriving.end_bearing) & 255]
    return float(entry.cost * (1 / _STEPS_A_METRE) + turns)


@inline
def _count_bits(mask: np.uint64) -> int:
    """LLVM knows this idiom, and emits the processor's one instruction for it."""
    mask -= (mask >> np.uint64(1)) & np.uint64(0x5555555555555555)
    mask = (mask & np.uint64(0x3333333333333333)) + ((mask >> np.uint64(2)) & np.uint64(0x3333333333333333))
    mask = (mask + (mask >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((mask * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@kernel
def _fill_rows(
    graph: Graph, table: Table, first: int, last: int, frontier: Frontier, masks: Array, nearest: Array
) -> int:
    """Fill some rows, writing their blocks from the start of `table.blocks`. Returns the number of blocks."""
    used = 0
    for source in range(first, last):
        row = table.rows[source]
        count, row.to_ban = _settle_nearest(graph, source, frontier, nearest)
        row.bound = frontier.labels[nearest[count - 1]].cost if count == len(nearest) else _MAX_COST_M
        row.first_block, row.block_count = used, _write_blocks(nearest[:count], masks, table.blocks[used:])
        used += row.block_count
        for target in nearest[:count]:
            label, entry = frontier.labels[target], table.entries[source, find_entry(table, source, target)]
            entry.cost, entry.first_bearing = int(label.cost * _STEPS_A_METRE), label.origin
            entry.arrival = label.edge - graph.vertices[target].first_arrival
    return used


@inline
def _settle_nearest(graph: Graph, source: int, frontier: Frontier, nearest: Array) -> tuple[int, float]:
    """Dijkstra's search until `nearest` is full. Returns the vertices found, and the cost to the first banned turn.

    A label's origin is the bearing on which its route set out. Each vertex keeps one label, so a turn is priced against
    the cheapest arrival only. Labels on edges would be exact, and make the table six times as large.
    """
    to_ban = np.inf
    restart(frontier)
    reach(frontier, source, 0.0, 0.0, NONE, 0, 0)
    for count in range(len(nearest)):
        vertex = settle_next(frontier, _MAX_COST_M)
        if vertex == NONE:
            return count, to_ban
        nearest[count], label = vertex, frontier.labels[vertex]
        for position in range(graph.vertices[vertex].first_exit, graph.vertices[vertex + 1].first_exit):
            way = graph.exits[position]
            cost, origin = label.cost + way.cost, way.start_bearing
            if vertex != source:
                cost, origin = cost + TURN_COST[(way.start_bearing - label.bearing) & 255], label.origin
            if way.banned:
                to_ban = min(to_ban, cost)
            elif improves(frontier, way.head, cost):
                reach(frontier, way.head, cost, cost, way.edge, origin, way.end_bearing)
    return len(nearest), to_ban


@inline
def _write_blocks(targets: Array, masks: Array, blocks: Records) -> int:
    """Write the blocks that hold `targets`, in order. `masks` is scratch space, and is left zeroed."""
    count = 0
    for target in targets:
        number = target >> 6
        if not masks[number]:
            position = count
            while position > 0 and blocks[position - 1].number > number:
                blocks[position].number = blocks[position - 1].number
                position -= 1
            blocks[position].number = number
            count += 1
        masks[number] |= np.uint64(1) << np.uint64(target & 63)
    first_entry = 0
    for position in range(count):
        block = blocks[position]
        block.mask, block.first_entry = masks[block.number], first_entry
        masks[block.number] = 0
        first_entry += _count_bits(block.mask)
    return count
