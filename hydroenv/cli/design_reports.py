"""The designs of `hydroenv stability`: a reduced model, and an LQG policy."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from hydroenv.analysis.design.lqg import Weights
from hydroenv.analysis.design.state_space import DEFAULT_TOLERANCE, reduction_of
from hydroenv.analysis.model import LinearModel
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import replacing


def report_reduction(arguments: Namespace, title: str, model: LinearModel) -> None:
    """Write a reduced model's matrices as a NumPy archive, and print its order and its error."""
    _check_new_archive("--reduce", arguments.reduce)
    tolerance = DEFAULT_TOLERANCE if arguments.tolerance is None else arguments.tolerance
    reduction = reduction_of(model, tolerance, arguments.disturbances)
    A, B, C, D = reduction.model
    inputs = model.input_names(arguments.disturbances)
    outputs = model.sensor_names
    with replacing(arguments.reduce) as file:
        np.savez(file, A=A, B=B, C=C, D=D, error=reduction.error, inputs=inputs, outputs=outputs)
    print(title)
    _print_unstable_modes(model)
    print(f"order: {len(A)}")
    print(f"error: {reduction.error:.2g} of the response's peak")
    print(f"model: {arguments.reduce}")


def report_lqg(arguments: Namespace, title: str, model: LinearModel) -> None:
    """Design an LQG controller, and write it as a policy."""
    _check_new_archive("--lqg", arguments.lqg)
    weights = {name: getattr(arguments, name) for name in Weights._fields}
    policy = model.lqg(**{name: value for name, value in weights.items() if value is not None})
    policy.save(arguments.lqg)
    print(title)
    _print_unstable_modes(model)
    print(f"policy: {arguments.lqg}")


def _print_unstable_modes(model: LinearModel) -> None:
    eigenvalues = [f"{mode.eigenvalue:.4g}" for mode in model.unstable_modes()]
    print(f"unstable modes: {', '.join(eigenvalues) or 'none'}")


def _check_new_archive(flag: str, path: Path) -> None:
    if path.exists() or path.suffix.lower() != ".npz" or not path.parent.is_dir():
        raise InputError(f"{flag} must name a new .npz file in a folder that exists, not '{path}'.")
