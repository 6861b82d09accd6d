"""What each agent sees of an observation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hydroenv.measures.segments import Segments


@dataclass(frozen=True, eq=False)
class Windows:
    """Attributes:
    entries: [agent, entry] the number of each in the whole observation; -1 for one that reads 0.
    size: That of the whole observation.
    """

    entries: np.ndarray
    size: int

    @classmethod
    def of(cls, segments: Segments, kinds: list[str], places: np.ndarray) -> Self:
        """Segment after segment, and then what has no place, such as the time. Within a segment,
        the entries go by their kind and then by their offset, so that all agents see alike.

        Args:
            places: [entry, axis] where each is measured, or NaN.
        """
        is_placed = ~np.isnan(places[:, 0])
        owners, offsets = segments.locate(np.nan_to_num(places))
        order, blocks = np.lexsort(offsets.round(5).T[::-1]), [np.empty((len(segments.centres), 0))]
        for kind in dict.fromkeys(kinds):
            ours = order[(is_placed & (np.array(kinds) == kind))[order]]
            ours = ours[np.argsort(owners[ours], kind="stable")]
            groups = np.split(ours, owners[ours].searchsorted(range(1, len(segments.centres))))
            most = max(map(len, groups))
            blocks.append(np.array([[*group, *[-1] * (most - len(group))] for group in groups]))
        by_segment = np.pad(np.hstack(blocks), [(0, 1), (0, 0)], constant_values=-1)
        seen = by_segment[segments.windows].reshape(len(segments.windows), -1)
        shared = np.tile(np.flatnonzero(~is_placed), (len(seen), 1))
        return cls(np.hstack([seen, shared]).astype(int), len(places))

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        """[..., agent, entry] from [..., entry]."""
        nothing = np.zeros_like(observations[..., :1])
        return np.concatenate([observations, nothing], axis=-1).take(self.entries, axis=-1)
