"""The nearest cases, exactly, from one pass over them all."""

from typing import NamedTuple

import numpy as np

from driftline.kernels.intrinsics import lowest_bit, popcount
from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.kernels.types import Integers
from driftline.learners.iblstreams.case_base.simd import (
    BLOCK,
    WORD,
    Distances,
    count_within_each,
    measure_block,
    within,
)
from driftline.learners.iblstreams.case_base.space import FAR, PointSpace


class SearchScratch(NamedTuple):
    """The result, nearest first and newest first among equals, and scratch space."""

    places: Integers
    distances: Distances
    measured: Distances  # [place]
    minima: Distances  # [place % len(minima)]
    candidates: Integers
    candidate_distances: Distances
    ranks: Distances
    ties: Integers


def new_search(capacity: int, most: int) -> SearchScratch:
    room = capacity + 2 * WORD
    lanes = max(WORD, 1 << (2 * most).bit_length())
    places, candidates, ties = np.zeros((3, room), np.int64)
    distances, measured, candidate_distances, ranks = np.zeros((4, room), np.int32)
    minima = np.zeros(lanes, np.int32)
    return SearchScratch(
        places, distances, measured, minima, candidates, candidate_distances, ranks, ties
    )


@subkernel
def find_nearest(search: SearchScratch, space: PointSpace, size: int, wanted: int) -> int:
    """Find the nearest cases, and return how many: `wanted`, all, or all at distance zero."""
    _measure(search, space, size)
    wanted = min(wanted, size)
    # Each lane's minimum is another case, so this many cases at least are within the limit.
    limit = _limit_for(search.minima, len(search.minima), wanted, wanted // 16)
    count = _collect(search, size, limit)
    found, distances = search.candidates, search.candidate_distances
    if count > 2 * wanted + WORD:  # many are equally far, and sorting them all would be slow
        limit = _limit_for(distances, count, wanted, 0)
        spare = count if limit == 0 else wanted - _count_within(distances, count, limit - 1)
        kept = 0
        for index in range(count - 1, -1, -1):
            spare -= distances[index] == limit
            if distances[index] < limit or (distances[index] == limit and spare >= 0):
                search.places[kept], search.distances[kept] = found[index], distances[index]
                kept += 1
        if limit == 0:
            return kept
        count = kept
        for index in range(count):
            found[index] = search.places[count - 1 - index]
            distances[index] = search.distances[count - 1 - index]
        _pad(distances, count)
    _sort(search, count)
    return max(wanted, _count_within(distances, count, 0))


@inline_subkernel
def _measure(search: SearchScratch, space: PointSpace, size: int) -> None:
    minima, measured, counts = search.minima, search.measured, space.counts[0]
    penalties = space.penalties[len(space.penalties) - WORD - size :]
    query, gaps, pairs = space.query, space.gaps, counts["pairs"]
    for lane in range(len(minima)):
        minima[lane] = FAR
    whole = size - size % BLOCK
    for start in range(0, size, BLOCK):
        # What lies past the last case must not count as a minimum.
        lows = minima[start & (len(minima) - 1) :] if start < whole else search.distances
        points = space.points[2 * start * pairs :]
        measure_block(
            points,
            query,
            gaps,
            counts["measured_pairs"],
            pairs,
            penalties[start:],
            measured[start:],
            lows,
        )
    for place in range(whole, size):
        lane = place & (len(minima) - 1)
        minima[lane] = min(minima[lane], measured[np.uint64(place)])
    _pad(measured, size)


@inline_subkernel
def _pad(distances: Distances, count: int) -> None:
    past = distances[count:]
    for index in range(WORD):
        past[index] = FAR


@inline_subkernel
def _count_within(distances: Distances, count: int, limit: int) -> int:
    total = 0
    for start in range(0, count, WORD):
        total += popcount(within(distances, start, limit))
    return total


@inline_subkernel
def _limit_for(distances: Distances, count: int, wanted: int, slack: int) -> int:
    """The least limit that `wanted` distances are within, or one with at most `slack` more."""
    low, high = np.int32(FAR), np.int32(0)
    for index in range(count):
        distance = distances[index]
        low, high = min(low, distance), max(high, np.int32(0) if distance == FAR else distance)
    below, limit = int(np.int64(low)) - 1, int(np.int64(high))
    while limit - below > 1:
        middle = (below + limit) >> 1
        inside = _count_within(distances, count, middle)
        below, limit = (middle, limit) if inside < wanted else (below, middle)
        if wanted <= inside <= wanted + slack:
            break
    return limit


@inline_subkernel
def _collect(search: SearchScratch, size: int, limit: int) -> int:
    found, count = search.candidates, 0
    for start in range(0, size, WORD):
        bits = within(search.measured, start, limit)
        index, count = count, count + popcount(bits)
        # Three at a time, needed or not: a branch for each would be mispredicted.
        while True:
            for _ in range(3):
                found[np.uint64(index)] = start + lowest_bit(bits)
                bits &= bits - np.uint64(1)
                index += 1
            if not bits:
                break
    for index in range(count):
        search.candidate_distances[index] = search.measured[np.uint64(found[index])]
    _pad(search.candidate_distances, count)
    return count


@inline_subkernel
def _sort(search: SearchScratch, count: int) -> None:
    """By counting who is nearer, which takes no branches."""
    distances, ties = search.candidate_distances, search.ties
    for index in range(count):
        ties[index] = 0
    for start in range(0, count, BLOCK):
        count_within_each(distances, count, distances[start:], search.ranks[start:])
    for index in range(count):
        distance, last = distances[index], np.uint64(search.ranks[index] - 1)
        rank = last - np.uint64(ties[last])
        ties[last] += 1
        search.places[rank], search.distances[rank] = search.candidates[index], distance
