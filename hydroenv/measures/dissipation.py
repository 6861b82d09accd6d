"""The mean rate at which viscosity turns kinetic energy into heat."""

import numpy as np

from hydroenv.fem.quadratics import GradientForm
from hydroenv.measures.quantity import SampledQuantity, Site
from hydroenv.runtime.errors import InputError
from hydroenv.spec.scales import Dimension

# The two rates of strain, as weights of the gradient (du/dx, du/dy, dv/dx, dv/dy).
_STRETCHING = np.array([1.0, 0.0, 0.0, -1.0])
_SHEARING = np.array([0.0, 1.0, 1.0, 0.0])


class Dissipation(SampledQuantity):
    """The mean over the fluid of nu ((du/dx - dv/dy)^2 + (du/dy + dv/dx)^2).

    Without divergence, this is 2 nu S:S for the rate of strain S. In a periodic box, it also equals
    the mean of nu |grad u|^2.
    """

    dimension = Dimension(length=-1, speed=3)
    history_name = "dissipation"

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        if site.flow.span:
            raise InputError("The dissipation is measured only in two dimensions, not in a span.")
        self._area = site.physics.mesh.areas.sum()
        # The quantity `power` is twice the actuators' work, over the whole fluid.
        self.worth_of_power = 1 / (2 * self._area)

    def quadratics(self) -> list[GradientForm]:
        squared_strain = np.outer(_STRETCHING, _STRETCHING) + np.outer(_SHEARING, _SHEARING)
        return [GradientForm(2 * self.site.physics.viscosity / self._area * squared_strain)]
