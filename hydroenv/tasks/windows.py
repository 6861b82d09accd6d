"""The part of an observation that each agent sees."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hydroenv.measures.segments import Segments


@dataclass(frozen=True, eq=False)
class Windows:
    """A selection of the observation's entries for each agent. Calling it applies the selection.

    Attributes:
        entries: Indices into the whole observation, as [agent, entry]. An index of -1 reads 0.
        size: The number of entries in the whole observation.
    """

    entries: np.ndarray
    size: int

    @classmethod
    def of(cls, segments: Segments, kinds: list[str], places: np.ndarray) -> Self:
        """Return the windows for an observation whose entries are measured at these places.

        An agent sees the segments of its window in order, and then the entries that have no place,
        such as the time. Within a segment, the entries are ordered by their kind, and then by their
        offset from the segment's centre. So every agent's observation has the same layout.

        Args:
            segments: The division of the flow, with one segment for each agent. Its `windows` are
                the segments that each agent sees, as [agent, place in the window].
            kinds: The kind of each entry, such as "u" or "T".
            places: The position at which each entry is measured, as [entry, axis], or NaN.
        """
        num_segments = len(segments.centres)
        num_agents = len(segments.windows)
        has_place = ~np.isnan(places[:, 0])
        segment_of_entry, offsets = segments.locate(np.nan_to_num(places))
        # Offsets are rounded, so that round-off cannot order two segments' entries differently.
        by_offset = np.lexsort(offsets.round(5).T[::-1])  # By x, then by y, then by z.

        tables = [np.empty((num_segments, 0), dtype=int)]
        for kind in dict.fromkeys(kinds):
            is_selected = has_place & (np.array(kinds) == kind)
            selected = by_offset[is_selected[by_offset]]
            tables.append(_group_by_segment(selected, segment_of_entry, num_segments))
        # A window has the segment -1 past an end of the flow, which selects this last row of -1.
        entries_by_segment = np.pad(np.hstack(tables), [(0, 1), (0, 0)], constant_values=-1)

        local_entries = entries_by_segment[segments.windows].reshape(num_agents, -1)
        shared_entries = np.tile(np.flatnonzero(~has_place), (num_agents, 1))
        return cls(np.hstack([local_entries, shared_entries]), len(places))

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        """Return the agents' observations [..., agent, entry] from whole ones [..., entry]."""
        zero = np.zeros_like(observations[..., :1])  # The index -1 selects this.
        return np.concatenate([observations, zero], axis=-1).take(self.entries, axis=-1)


def _group_by_segment(
    entries: np.ndarray, segment_of_entry: np.ndarray, num_segments: int
) -> np.ndarray:
    """Return a table with a row of entries for each segment, in their order and padded with -1."""
    entries = entries[np.argsort(segment_of_entry[entries], kind="stable")]
    group_starts = segment_of_entry[entries].searchsorted(range(1, num_segments))
    groups = np.split(entries, group_starts)
    table = np.full((num_segments, max(len(group) for group in groups)), -1)
    for segment, group in enumerate(groups):
        table[segment, : len(group)] = group
    return table
