"""`mesh_around`: from a user's bodies and Reynolds number to the recipe of a mesh."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np

from hydroenv.geometry.around.curve import Curve
from hydroenv.geometry.around.generation import BOX_BOUNDARIES
from hydroenv.geometry.around.jets import Jet, find_jets
from hydroenv.geometry.around.layout import Layout
from hydroenv.geometry.around.recipe import Box, Obstacle, Recipe, Shape, checked_box
from hydroenv.geometry.around.sizes import Sizes
from hydroenv.geometry.mesh import Mesh
from hydroenv.runtime.checks import number
from hydroenv.runtime.errors import InputError

MAX_BODIES = 100

# The default box. A body displaces the stream as a source does whose strength is its drag, and the
# box's sides turn that into a faster stream at the body.
_DISTANCE_PER_DRAG_WIDTH = 50  # To the inlet and the sides.
_MIN_DISTANCE = 40  # In units of the largest body's size. A lifting body needs this much.
_OUTLET_SHARE = 0.6  # The outlet's distance, as a share of the others.


def mesh_around(
    bodies: Mapping[str, Shape],
    reynolds: float,
    *,
    box: Sequence[float] | None = None,
    jets: Sequence[Jet] = (),
    reynolds_length: float | None = None,
) -> Mesh:
    """Return a mesh of the fluid around some bodies, in a stream along +x.

    The cells resolve the boundary layers, the sharp edges, the gaps and the wakes. They are made
    when the mesh is first used, which needs the extra `mesh`, and are then cached.

    Args:
        bodies: The shape of each body by its name. The module `hydroenv.shapes` makes shapes.
        reynolds: The highest Reynolds number at which the mesh will be used.
        box: The left, right, bottom and top of the fluid. The default is so large that it changes
            the drag by less than 1 %.
        jets: Functions of x and y that are true, or not zero, on a jet. An actuator's profile will
            do. The walls get nodes on the jets' edges, and at least three cells across each jet.
        reynolds_length: The length on which `reynolds` is based. The default is the size of the
            largest body, or 1, as in a `Flow`, if that size is from 1 to 10.

    Returns:
        A mesh whose boundaries are "inlet", "outlet", "sides" and the name of each body. If a
        flow lists "sides" among its walls, the box is a channel, and the cells resolve its walls.

    Raises:
        InputError: If bodies overlap or leave the box, or if the mesh would be past the size limit.
    """
    _check_bodies(bodies)
    shapes = list(bodies.values())
    size = max(shape.size for shape in shapes)
    if reynolds_length is None:
        reynolds_length = 1 if 1 <= size <= 10 else size
    length_ratio = size / number("reynolds_length", reynolds_length)
    reynolds_on_size = number("reynolds", reynolds) * length_ratio

    jets_by_body = find_jets(jets, [Curve(shape) for shape in shapes])
    recipe = Recipe(
        obstacles=tuple(map(Obstacle, bodies, shapes, jets_by_body)),
        reynolds=reynolds_on_size,
        boxes=(_default_box(shapes, reynolds_on_size) if box is None else checked_box(box),),
    )
    try:
        Sizes(Layout(recipe))  # These find all faults that are known before meshing.
    except InputError as error:
        raise InputError(f"Cannot make the mesh: {error}.") from None
    return Mesh(recipe)


def _check_bodies(bodies: object) -> None:
    if not isinstance(bodies, Mapping) or not bodies:
        raise InputError(
            "bodies must be a dictionary of shapes by name, such as "
            f"{{'body': hydroenv.shapes.circle()}}, not {bodies!r:.80}."
        )
    if len(bodies) > MAX_BODIES:
        raise InputError(f"{len(bodies):,} bodies are past the limit of {MAX_BODIES}.")
    for name, shape in bodies.items():
        if not isinstance(name, str) or not name or name in BOX_BOUNDARIES:
            raise InputError(
                f"A body's name must be a text that is none of {BOX_BOUNDARIES}, not {name!r}."
            )
        if not isinstance(shape, Shape):
            raise InputError(
                f"The body {name!r} must be a shape, such as hydroenv.shapes.outline(points), not "
                f"{shape!r:.80}."
            )


def _default_box(shapes: list[Shape], reynolds: float) -> Box:
    """Return a box that changes the bodies' drag by less than 1 %.

    Args:
        reynolds: The Reynolds number on the size of the largest body.
    """
    size = max(shape.size for shape in shapes)
    # The drag over the dynamic pressure, which is a width. The estimate is a cylinder's
    # 1 + 10 Re^(-2/3) (White, Viscous Fluid Flow), with the first term on the body's height.
    drag_width = 0.0
    for shape in shapes:
        own_reynolds = reynolds * shape.size / size
        drag_width += np.ptp(shape.placed_points().imag) + 10 * shape.size / own_reynolds ** (2 / 3)
    distance = max(_DISTANCE_PER_DRAG_WIDTH * drag_width / size, _MIN_DISTANCE)
    margin = size * 5 * ceil(round(distance / 5, 6))
    x, y = np.transpose([shape.centre for shape in shapes]).tolist()
    return Box(min(x) - margin, max(x) + _OUTLET_SHARE * margin, min(y) - margin, max(y) + margin)
