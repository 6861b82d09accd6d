"""The second moments of a policy's features, by which the methods scale their steps and inputs."""

import numpy as np


def with_one(features: np.ndarray) -> np.ndarray:
    """Return `features[..., feature]`, with a 1 as a last feature."""
    return np.concatenate([features, np.ones_like(features[..., :1])], axis=-1)


def moments_of(values: np.ndarray) -> np.ndarray:
    """Return [entry, entry] the mean products of `values[..., entry]`."""
    samples = values.reshape(-1, values.shape[-1])
    return samples.T @ samples / len(samples)
