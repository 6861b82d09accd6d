"""The pictures and the files for ParaView that `hydroenv stability` writes."""

from argparse import Namespace
from collections.abc import Callable, Mapping

from hydroenv.analysis.field import Field
from hydroenv.runtime.files import make_folder

Graph = Callable[..., None]
"""A function that draws on Matplotlib's axes."""


def plot_fields(
    arguments: Namespace, title: str, fields: Mapping[str, Field], graph: Graph | None = None
) -> None:
    """Draw a row of panels for each field, below any graph. The keys go into the panels' titles."""
    from hydroenv.viz.field_plots import panels_of, plot_panels  # Matplotlib is optional.

    rows = [panels_of(field.all_at_nodes(), subject) for subject, field in fields.items()]
    mesh = next(iter(fields.values())).mesh
    plot_panels(arguments.plot, mesh, rows, title, graph)
    print(f"plot: {arguments.plot}")


def write_fields(arguments: Namespace, fields: Mapping[str, Field]) -> None:
    """Write each field into the folder of --paraview, if that is given. The keys name the files."""
    if arguments.paraview is None:
        return
    make_folder(arguments.paraview)
    for name, field in fields.items():
        field.write(arguments.paraview / f"{name}.vtu")
    print(f"paraview: {arguments.paraview}")
