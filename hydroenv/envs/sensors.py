"""What an environment observes: rows of a sparse matrix, on its readings, controls and fields."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack, vstack

from hydroenv.envs.sampler import FIELD_NAMES
from hydroenv.fem.linear import LinearModel
from hydroenv.fem.problem import Problem
from hydroenv.fem.sampling import Points
from hydroenv.stepping.adjoint import Sensitivity
from hydroenv.stepping.state import State

SENSOR_NAMES = ("forces", "shear", *FIELD_NAMES, "control")


class Sensors:
    """Sensors joined into one flat observation.

    Attributes:
        names: One for each entry of the observation.
        on_readings, on_control, on_velocity, on_pressure: It is the sum of these times those.
    """

    def __init__(self, problem: Problem, sensors: Sequence[str], probes: Points | None) -> None:
        columns, mesh, actuators = problem.readings, problem.mesh, len(problem.limits)
        readings = eye_array(columns.size, format="csr")
        widths = columns.size, actuators, mesh.nodes.size, mesh.num_vertices
        self.names: list[str] = []
        blocks: list[list[csr_array]] = []

        def add(names: list[str], source: int, rows: csr_array) -> None:
            self.names += names
            blocks.append([csr_array((len(names), width)) for width in widths])
            blocks[-1][source] = rows

        for sensor in sensors:
            match sensor, probes:
                case "forces", _:
                    add(_each("drag", len(columns.drag)), 0, readings[columns.drag])
                    add(_each("lift", len(columns.lift)), 0, readings[columns.lift])
                case "shear", _:
                    add(["shear"], 0, readings[columns.shear])
                case "control", _:
                    add(_each("control", actuators), 1, eye_array(actuators, format="csr"))
                case "velocity", Points() as points:
                    add(_at(points, "u", "v"), 2, points.velocity())
                case "vorticity", Points() as points:
                    add(_at(points, "vorticity"), 2, points.vorticity())
                case "pressure", Points() as points:
                    add(_at(points, "p"), 3, points.pressure())
        matrices = [csr_array(vstack(column)) for column in zip(*blocks, strict=True)]
        self.on_readings, self.on_control, self.on_velocity, self.on_pressure = matrices
        # Only the values that a probe touches are ever gathered.
        self._values = np.unique(self.on_velocity.indices), np.unique(self.on_pressure.indices)
        on_fields = self.on_velocity[:, self._values[0]], self.on_pressure[:, self._values[1]]
        self._matrix = csr_array(hstack([self.on_readings, self.on_control, *on_fields]))

    def read(self, state: State) -> np.ndarray:
        """[environment, entry] in double precision."""
        velocities, pressures = self._values
        velocity = [fields.velocity[0].ravel()[velocities] for fields in state.fields]
        pressure = [fields.pressure[pressures] for fields in state.fields]
        return (self._matrix @ np.hstack([state.readings, state.control, velocity, pressure]).T).T

    def pull_back(self, to_observations: np.ndarray, into: Sensitivity) -> None:
        """The adjoint of `read`: add to a sensitivity what comes to it through the observations."""
        into.readings[:] += to_observations @ self.on_readings
        into.control[:] += to_observations @ self.on_control
        into.fields[:, : self.on_velocity.shape[1]] += to_observations @ self.on_velocity
        into.fields[:, -self.on_pressure.shape[1] :] += to_observations @ self.on_pressure

    def linearized(self, model: LinearModel) -> tuple[csr_array, csr_array]:
        """The matrices that give the observation's departure from a linear model's x and action."""
        from_x, from_action = model.readings
        probed = self.on_velocity @ model.velocity + self.on_pressure @ model.pressure
        C = self.on_readings @ from_x + self.on_control @ model.control + probed
        return C, self.on_readings @ from_action


def _each(name: str, count: int) -> list[str]:
    return [name] if count == 1 else [f"{name}_{i}" for i in range(count)]


def _at(points: Points, *symbols: str) -> list[str]:
    return [f"{symbol}_{i}" for i in range(points.count) for symbol in symbols]
