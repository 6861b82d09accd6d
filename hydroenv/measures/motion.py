"""The displacement and the velocity of a body on a spring."""

import numpy as np
from scipy.sparse import csr_array

from hydroenv.measures.history import History, history_columns
from hydroenv.measures.quantity import Quantity, Site
from hydroenv.runtime.errors import InputError
from hydroenv.spec.scales import LENGTH, SPEED


class Motion(Quantity):
    """One variable of the body's motion: "displacement" or "body_velocity"."""

    def __init__(self, name: str, site: Site) -> None:
        if name not in site.physics.motion:
            raise InputError(f"This flow has no body on a spring, and so no {name}.")
        super().__init__(site)
        self._name = name
        self.dimension = LENGTH if name == "displacement" else SPEED

    def rows(self) -> csr_array:
        return self.site.physics.layout.rows(**{self._name: [[1.0]]})

    def uncontrolled(self, history: History) -> np.ndarray:
        return history.readings[:, history_columns(self.site.physics)[self._name]]
