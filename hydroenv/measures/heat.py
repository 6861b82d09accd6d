"""Nusselt numbers: of the heat that crosses a flow, and of the heat through each boundary."""

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.quadratics import Flux
from hydroenv.fem.readout import Series
from hydroenv.fem.scalars import Scalar
from hydroenv.measures.history import History, carried_flux, history_columns, wall_flux_rows
from hydroenv.measures.nusselt_form import NusseltForm, nusselt_form
from hydroenv.measures.quantity import Quantity, Site
from hydroenv.measures.segments import PlaneSegments
from hydroenv.runtime.arrays import ordered_sum
from hydroenv.runtime.errors import InputError

# Under a given flux, the Nusselt number has a pole where the wall's excess of temperature is 0. A
# cold jet can take it there, so the number is capped.
_MAX_NUSSELT = 1e4


def nusselt(site: Site) -> Quantity:
    """Return the Nusselt number in the form that suits the flow: see `nusselt_form`."""
    form = nusselt_form(site.physics, _temperature(site))
    if form.gradient is not None:
        return NusseltInVolume(site, form.gradient)
    return NusseltUnderFlux(site, form) if form.is_reciprocal else NusseltAtWalls(site, form)


class NusseltAtWalls(Quantity):
    """The Nusselt number from the walls' fluxes. Without a temperature difference it is 0."""

    def __init__(self, site: Site, form: NusseltForm) -> None:
        super().__init__(site)
        self._row = form.wall_row
        self._offset = form.offset
        self.responds = form.wall_row is not None

    def rows(self) -> csr_array:
        return csr_array((1, self.site.physics.layout.size)) if self._row is None else self._row

    def uncontrolled(self, history: History) -> np.ndarray | float:
        if self._row is None:
            return 0.0
        return history.readings[:, history_columns(self.site.physics)["temperature from walls"]]

    def value(self, series: Series) -> np.ndarray:
        return series.readings + self._offset


class NusseltUnderFlux(NusseltAtWalls):
    """The Nusselt number from the temperature of the walls whose flux is given."""

    def value(self, series: Series) -> np.ndarray:
        return 1 / super().value(series).clip(min=1 / _MAX_NUSSELT)

    def pull_back(self, series: Series, to_value: np.ndarray) -> tuple[np.ndarray, float]:
        is_below_cap = super().value(series) > 1 / _MAX_NUSSELT
        return -to_value * is_below_cap * self.value(series) ** 2, 0.0


class NusseltInVolume(Quantity):
    """The Nusselt number from the heat that the fluid carries down a uniform gradient.

    If agents have local rewards, its `parts` are the Nusselt numbers of the actuators' segments.
    """

    def __init__(self, site: Site, gradient: np.ndarray) -> None:
        super().__init__(site)
        mesh = site.physics.mesh
        temperature = _temperature(site)
        if site.is_local:
            assert isinstance(site.segments, PlaneSegments)
            groups = site.segments.of_cells
        else:
            groups = np.zeros(len(mesh.cells), dtype=int)
        self._flux = carried_flux(temperature, gradient, groups)
        self._areas = np.bincount(groups, mesh.areas)
        self._nusselt_per_flux = temperature.prandtl / site.physics.viscosity / mesh.areas.sum()
        self._nusselt_per_flux /= np.hypot(*gradient)

    def quadratics(self) -> list[Flux]:
        return [self._flux]

    def uncontrolled(self, history: History) -> np.ndarray:
        """Return the total flux, divided among the groups of cells by their areas.

        The history holds only the total, which a drifting pattern spreads evenly.
        """
        total = history_columns(self.site.physics)["temperature carried"]
        return history.readings[:, total] * self._areas / self._areas.sum()

    def value(self, series: Series) -> np.ndarray:
        return 1 + self._nusselt_per_flux * ordered_sum(series.readings)

    def pull_back(self, series: Series, to_value: np.ndarray) -> tuple[np.ndarray, float]:
        return self._nusselt_per_flux * to_value, 0.0

    def parts(self, series: Series) -> np.ndarray:
        areas = self._areas.clip(min=1e-300)  # A segment may have no cells.
        return 1 + self._nusselt_per_flux * series.readings * self._areas.sum() / areas

    def shares(self, windows: np.ndarray) -> np.ndarray:
        """Return [agent, part] each segment's fraction of the area in the agent's window."""
        areas = windows[:, : len(self._areas)] * self._areas
        areas[~areas.any(axis=1)] = self._areas  # An actuator on top of another has no cells.
        return areas / areas.sum(axis=1, keepdims=True)


class WallNusselt(Quantity):
    """The mean of dT/dn on each boundary with a temperature, and then on each wall with a flux."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        physics = site.physics
        self._scalar = _temperature(site)
        lengths = [np.hypot(*physics.mesh.normals[wall].T).sum() for wall in self._scalar.walls]
        self._given = np.array([wall_flux.mean for wall_flux in self._scalar.wall_fluxes])
        self.columns = len(lengths) + len(self._given)
        self.responds = bool(lengths)
        self._nusselt_per_flux = self._scalar.prandtl / physics.viscosity / np.array(lengths)

    def rows(self) -> csr_array:
        flux_rows = wall_flux_rows(self.site.physics, self._scalar)
        return csr_array(flux_rows * self._nusselt_per_flux[:, None])

    def uncontrolled(self, history: History) -> np.ndarray:
        walls = history_columns(self.site.physics)["temperature through walls"]
        return history.readings[:, walls] * self._nusselt_per_flux

    def value(self, series: Series) -> np.ndarray:
        given = np.broadcast_to(self._given, (*series.time.shape, len(self._given)))
        return np.concatenate([series.readings, given], axis=-1)

    def pull_back(self, series: Series, to_value: np.ndarray) -> tuple[np.ndarray, float]:
        return to_value[..., : len(self._scalar.walls)], 0.0


def _temperature(site: Site) -> Scalar:
    """Return the flow's temperature, or raise an error if it has none."""
    for scalar in site.physics.scalars:
        if scalar.name == "temperature":
            return scalar
    raise InputError("This flow has no heat, and so no Nusselt number.")
