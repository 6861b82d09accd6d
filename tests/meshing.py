"""Small meshes of a cylinder, made by Gmsh itself, and the flow that they serve."""

import gmsh
import numpy as np
from support import flow_of

from hydroenv.spec.meshing import triangulate

SMALL = """
Point(1) = {0, 0, 0};
Point(2) = {0.5, 0, 0, 0.1};  Point(3) = {0, 0.5, 0, 0.1};
Point(4) = {-0.5, 0, 0, 0.1}; Point(5) = {0, -0.5, 0, 0.1};
Point(6) = {-3, -2, 0, 0.6};  Point(7) = {5, -2, 0, 0.6};
Point(8) = {5, 2, 0, 0.6};    Point(9) = {-3, 2, 0, 0.6};
Circle(1) = {2, 1, 3}; Circle(2) = {3, 1, 4}; Circle(3) = {4, 1, 5}; Circle(4) = {5, 1, 2};
Line(5) = {6, 7}; Line(6) = {7, 8}; Line(7) = {8, 9}; Line(8) = {9, 6};
Curve Loop(1) = {5:8}; Curve Loop(2) = {1:4};
Plane Surface(1) = {1, 2};
"""
NAMED = f"""{SMALL}
Physical Surface("fluid", 1) = {{1}};
Physical Curve("inlet", 1) = {{8}};
Physical Curve("sides", 2) = {{5, 7}};
Physical Curve("outlet", 3) = {{6}};
Physical Curve("cylinder", 4) = {{1:4}};
"""
TAGS = {"inlet": 1, "sides": 2, "outlet": 3, "cylinder": 4}
PLACES = {
    "inlet": lambda x, y: x < -2.999,
    "sides": lambda x, y: abs(y) > 1.999,
    "outlet": lambda x, y: np.isclose(x, 5),
    "cylinder": lambda x, y: abs(x) < 1 and abs(y) < 1,  # Not for arrays.
}


def save(path, source=NAMED, dimension=2, partitions=0, view=False, **options):
    """Mesh a source, with some of Gmsh's `Mesh.` options."""
    (script := path.with_name("source.geo")).write_text(source + "\n")
    gmsh.initialize(readConfigFiles=False)
    try:
        gmsh.option.setNumber("General.Verbosity", 0)
        gmsh.open(str(script))
        for name, value in ({"Smoothing": 10} | options).items():
            gmsh.option.setNumber(f"Mesh.{name}", value)
        gmsh.model.mesh.generate(dimension)
        if partitions:
            gmsh.model.mesh.partition(partitions)
        gmsh.write(str(path))
        if view:
            cells, _ = gmsh.model.mesh.getElementsByType(2)
            tag = gmsh.view.add("size")
            gmsh.view.addModelData(tag, 0, "", "ElementData", cells, np.ones((len(cells), 1)))
            gmsh.option.setNumber("PostProcessing.SaveMesh", 0)
            gmsh.view.write(tag, str(path), append=True)
    finally:
        gmsh.finalize()
    return path


def edited(path, edit, **options):
    path.write_bytes(edit(save(path, **options).read_bytes()))
    return path


def read(mesh, name="CylinderRotary"):
    return triangulate(flow_of(name), mesh)
