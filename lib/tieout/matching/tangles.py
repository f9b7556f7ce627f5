"""Decides the rows that compete for partners, without choosing between them.

A node is all the rows of one side that are alike, and an edge joins two whose rows could match. This is the
Dulmage-Mendelsohn decomposition of that graph: every largest matching gives the same one, so no order matters.
- A row that some largest matching leaves over, and each of its candidates, is ambiguous.
- The other rows are matched. Those that could swap partners are one match.
- While a row that could be left over has an open window, its partner may still come, so it waits.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, maximum_flow

from tieout.matching.terms import MATCHED, WAITING
from tieout.model.discrepancy import Class

_Flags = NDArray[np.bool_]
_Numbers = NDArray[np.int32]


@dataclass(frozen=True)
class _Graph:
    rows: _Numbers  # of each node
    is_source: _Flags
    sources: _Numbers  # each edge's ends
    targets: _Numbers

    def arcs(self, starts: _Numbers, ends: _Numbers) -> "csr_array[np.int32]":
        """Build the graph, with two nodes to spare."""
        return csr_array((np.ones(len(starts), np.int32), (starts, ends)), shape=(len(self.rows) + 2,) * 2)

    def flow(self, among: _Flags) -> tuple[_Flags, _Numbers]:
        """Find one largest matching of those nodes. Return which edges it could use, and how many rows it matches on
        each."""
        usable, nodes = among[self.sources] & among[self.targets], np.arange(len(self.rows), dtype=np.int32)
        start, end = len(nodes), len(nodes) + 1
        starts = np.concatenate([self.sources[usable], np.where(self.is_source, start, nodes)], dtype=np.int32)
        ends = np.concatenate([self.targets[usable], np.where(self.is_source, nodes, end)], dtype=np.int32)
        room = np.concatenate([self.rows[self.sources[usable]], self.rows])
        flow = maximum_flow(csr_array((room, (starts, ends)), shape=(end + 1, end + 1)), start, end).flow
        return usable, np.asarray(flow[self.sources, self.targets], np.int32)

    def surplus(self, among: _Flags) -> tuple[_Flags, _Flags]:
        """Flag the sources, and the targets, that can be left over, together with their candidates."""
        usable, matched = self.flow(among)
        size, used, found = len(self.rows), matched > 0, []
        for own, other in ((self.sources, self.targets), (self.targets, self.sources)):
            is_own = self.is_source if own is self.sources else ~self.is_source
            left = np.flatnonzero(among & is_own & (np.bincount(own, matched, size) < self.rows))
            starts = np.concatenate([own[usable], other[used], np.full(len(left), size)], dtype=np.int32)
            ends = np.concatenate([other[usable], own[used], left], dtype=np.int32)
            reached = breadth_first_order(self.arcs(starts, ends), size, return_predecessors=False)
            found.append(np.isin(np.arange(size), reached))
        return found[0], found[1]

    def knots(self, among: _Flags) -> _Numbers:
        """Number the nodes, which can all be matched, so that those which could swap partners share a number."""
        usable, matched = self.flow(among)
        starts = np.concatenate([self.sources[usable], self.targets[matched > 0]])
        ends = np.concatenate([self.targets[usable], self.sources[matched > 0]])
        return connected_components(self.arcs(starts, ends), connection="strong")[1][:-2]

    def tangles(self) -> _Numbers:
        return connected_components(self.arcs(self.sources, self.targets), directed=False)[1][:-2]


def untangled(candidates: pa.Table, closed: date) -> pa.Table:
    """Each `node`'s `verdict`, the `knot` that it shares with the rest of its match, and its tangle's span."""

    def both(name: str) -> pa.Array:
        return pa.chunked_array([*candidates[f"s_{name}"].chunks, *candidates[f"t_{name}"].chunks]).combine_chunks()

    def each(name: str) -> _Numbers:
        return np.asarray(pc.fill_null(both(name).cast(pa.int32()), 0))[first]

    encoded, edges = both("node").dictionary_encode(), candidates.num_rows
    ends = np.asarray(encoded.indices, np.int32)
    first = np.unique(ends, return_index=True)[1]
    graph = _Graph(each("n"), first < edges, ends[:edges], ends[edges:])
    due = each("due")
    ambiguous, matched = _decided(graph, np.where(due > pa.scalar(closed).value, due, 0))
    tangles, spans = graph.tangles(), {}
    for name, extreme in (("since", np.minimum), ("until", np.maximum)):
        days, widest = each(name), np.zeros(len(tangles), np.int32)
        widest[tangles] = days
        extreme.at(widest, tangles, days)
        spans[name] = pa.array(widest[tangles]).cast(pa.date32())
    verdicts = pc.if_else(matched, MATCHED, pc.if_else(ambiguous, Class.AMBIGUOUS.value, WAITING))
    return pa.table({"node": encoded.dictionary, "verdict": verdicts, "knot": graph.knots(matched), **spans})


def _decided(graph: _Graph, open_until: _Numbers) -> tuple[_Flags, _Flags]:
    """Which nodes are ambiguous, and which are matched. `open_until` is 0 for a node whose window has closed."""
    is_open, is_source = open_until > 0, graph.is_source
    ambiguous = graph.surplus(~(is_open & is_source))[0] | graph.surplus(~(is_open & ~is_source))[1]
    # The rows that can wait longest step back first, until the others come out even, or none can.
    among, contested = ~ambiguous, np.zeros_like(is_open)
    while True:
        sources, targets = graph.surplus(among)
        spare = np.where(is_source, sources, targets) & is_open
        if not spare.any():
            break
        contested |= spare
        among &= ~(spare & (open_until == open_until[spare].max()))
    matched = among & ~sources & ~targets
    # Which of several open rows has the partner is a guess, unless the match is needed for a row that cannot wait.
    knots = graph.knots(matched)
    for own in (is_source, ~is_source):
        guessed = np.setdiff1d(knots[matched & contested & own], knots[matched & ~is_open & own])
        matched &= ~np.isin(knots, guessed)
    return ambiguous, matched
