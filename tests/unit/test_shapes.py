"""Shapes, and outlines as people have them."""

import numpy as np
import pytest
from pytest import approx

from hydroenv import InputError, shapes
from hydroenv.geometry.around.curve import Curve
from hydroenv.geometry.around.polygons import as_xy, signed_area

# The stations of a classical table of an airfoil, in percent of the chord.
STATIONS = np.array([0, 1.25, 2.5, 5, 7.5, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90, 95, 100])


def sides(x=STATIONS / 100):
    """The upper and lower sides of a cambered airfoil with an open trailing edge, from the nose."""
    half = 0.6 * (0.2969 * x**0.5 - 0.126 * x - 0.3516 * x**2 + 0.2843 * x**3 - 0.1015 * x**4)
    camber = 0.12 * x * (1 - x)
    return [np.column_stack([x, camber + sign * half]).round(6) for sign in (1, -1)]


UPPER, LOWER = sides()
SELIG = np.vstack([UPPER[::-1], LOWER[1:]])
WING = shapes.outline(SELIG)


def lines(points, form="{} {}\n"):
    return "".join(form.format(f"{x:.6f}", f"{y:.6f}", n=n) for n, (x, y) in enumerate(points))


def samples(shape):
    return Curve(shape).samples


def read(tmp_path, content, **keywords):
    path = tmp_path / "wing.dat"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return shapes.outline(path, **keywords)


@pytest.mark.parametrize(
    ("shape", "area", "length", "height"),
    [
        (shapes.circle(), np.pi / 4, 1, 1),
        (shapes.circle(0.01), np.pi / 4e4, 0.01, 0.01),
        (shapes.ellipse(), np.pi / 8, 1, 0.5),
        (shapes.ellipse(2, 0.2, angle=90), np.pi / 10, 0.2, 2),
        (shapes.rectangle(), 1, 1, 1),
        (shapes.rectangle(3, 1), 3, 3, 1),
        (shapes.naca("0012"), 0.0817, 1, 0.12),
    ],
)
def test_a_shape_has_its_area_and_extent(shape, area, length, height):
    points = samples(shape)
    assert signed_area(points) == approx(area, rel=3e-4)
    assert (np.ptp(points.real), np.ptp(points.imag)) == approx((length, height), rel=3e-4)


@pytest.mark.parametrize("make", [shapes.naca, lambda _, **given: shapes.outline(SELIG, **given)])
def test_an_airfoil_raises_its_nose_about_its_quarter_chord(make):
    points = make("2412", chord=2, angle=30, centre=(5, 1)).placed_points()
    along = np.exp(-1j * np.pi / 6)
    assert np.abs(points - (5 + 1j - 0.5 * along)).min() < 1e-6
    assert points[0] == approx(5 + 1j + 1.5 * along, abs=3e-3)


def test_a_naca_code_gives_the_camber_and_its_position():
    points = shapes.naca("NACA 4312").placed_points() + 0.25
    camber_line = (points[1:80] + points[:80:-1]) / 2
    assert camber_line[camber_line.imag.argmax()] == approx(0.3 + 0.04j, abs=0.01)
    assert camber_line.imag.max() == approx(0.04, rel=1e-3)


FILES = {
    "Selig": "NACA 3512\n" + lines(SELIG),
    "a title of numbers": "63-412\n" + lines(SELIG),
    "a short title and a count": "E 387\n35\n" + lines(SELIG, "  {}\t{}\r\n"),
    "a title in Latin-1": ("Göttingen 398, 13.8 % dick\n" + lines(SELIG)).encode("latin-1"),
    "Lednicer": f"WING\n 18. 18.\n\n{lines(UPPER)}\n{lines(LOWER)}",
    "Lednicer in mm": f"WING\n18 18\n{lines(200 * UPPER)}{lines(200 * LOWER)}",
    "two named sides": f"Upper surface\n{lines(UPPER)}Lower surface\n{lines(LOWER[1:])}",
    "two sides from the tail": lines(LOWER[::-1]) + lines(UPPER[::-1]),
    "CSV with a BOM": ("x,y\r\n" + lines(SELIG, "{},{}\r\n")).encode("utf-8-sig"),
    "decimal commas": "x/c;y/c\n" + lines(SELIG, "{};{}\n").replace(".", ","),
    "decimal commas and spaces": lines(SELIG).replace(".", ","),
    "quoted decimal commas": lines(SELIG, '"{}","{}"\n').replace(".", ","),
    "UTF-16": ("X (mm)\tY (mm)\r\n" + lines(SELIG, "{}\t{}\r\n")).encode("utf-16"),
    "units between spaces": "x [m] y [m]\n" + lines(SELIG),
    "y first": "name,y,x\n" + lines(SELIG, "p{n},{1},{0}\n"),
    "a z": lines(SELIG, "{}, {}, 0.0\n"),
    "in the plane of x and z": "x,y,z\n" + lines(SELIG, "{},0,{}\n"),
    "numbered rows": lines(SELIG, "1 {n} {} {} 0\n"),
    "comments": "# x y\n" + lines(SELIG, "{} {}  # a point\n") + "\n\nEnd of the table\n",
    "Fortran": lines(SELIG / 1e-3, "{}D-03 {}D-03\n"),
    "a plotter's CSV": "Chord(mm),100\nX(mm),Y(mm)\n"
    + lines(100 * SELIG, "{},{}\n")
    + ",\nCamber line,\nX(mm),Y(mm)\n0.0,0.0\n50.0,3.0\n",
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_as_people_save_it_gives_the_same_shape(kind, tmp_path):
    assert read(tmp_path, FILES[kind]) == WING


@pytest.mark.parametrize(
    "points",
    [
        SELIG[::-1],
        np.roll(SELIG, 11, axis=0),
        np.roll(SELIG, 18, axis=0)[::-1],
        np.repeat(SELIG, 2, axis=0),
        np.vstack([SELIG, SELIG[:1]]),
        np.vstack([[18, 18], UPPER, LOWER]),
        100 * SELIG,
        250 * SELIG + (40, 7),
        SELIG.tolist(),
    ],
)
def test_the_order_and_the_units_of_the_points_do_not_matter(points):
    assert shapes.outline(points) == WING


def test_few_points_are_smoothed_and_the_trailing_edge_stays_sharp():
    exact = sides(np.linspace(0, 1, 500) ** 2)
    exact_curve = Curve(shapes.outline(np.vstack(exact), smooth=False, normalise=False))
    smooth, straight = (shapes.outline(SELIG, smooth=on, normalise=False) for on in (True, False))
    assert exact_curve.nearest(samples(smooth))[0].max() < 7e-4
    assert exact_curve.nearest(samples(straight))[0].max() > 2e-3
    assert WING.placed_points()[list(WING.corners)].real == approx([0.75, 0.75])


def regular(count):
    return np.exp(2j * np.pi * np.arange(count) / count)


ARC = np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 13))
LENS = np.linspace(-1, 1, 11) + 0.12j * (1 - np.linspace(-1, 1, 11) ** 2)
STEPS = np.array([0, 3, 3 + 1j, 2 + 1j, 2 + 2j, 1 + 2j, 1 + 3j, 0.5 + 3.2j, 3j])


@pytest.mark.parametrize(
    ("points", "corner_count", "area"),
    [
        (regular(3), 3, 0.75 * 3**0.5),
        (regular(6), 6, 1.5 * 3**0.5),
        (regular(12), 0, np.pi),
        (ARC, 2, np.pi / 2),
        (np.append(ARC + 3, -ARC - 3), 4, np.pi + 12),
        (np.append(LENS, -LENS[1:-1]), 2, 0.32),
        (STEPS, 9, 6.1),
    ],
    ids=["triangle", "hexagon", "circle", "half a circle", "stadium", "lens", "steps"],
)
def test_true_corners_and_straight_sides_are_kept(points, corner_count, area):
    shape = shapes.outline(as_xy(points), normalise=False)
    assert len(shape.corners) == corner_count
    assert signed_area(samples(shape)) == approx(area, rel=1e-3)


def test_elements_that_are_not_normalised_keep_their_places():
    flap = 0.3 * SELIG + (1.02, -0.05)
    points = shapes.outline(flap, 2, angle=90, centre=(1, 0), normalise=False).placed_points()
    assert points == approx(1 - 2j * (flap @ [1, 1j]))


def with_line(number, text):
    rows = lines(SELIG).splitlines()
    rows[number - 1] = text
    return "\n".join(rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no line with the two numbers"),
        (b"PK\3\4\0\0", "not text"),
        (with_line(1, "1.0 O.00126"), "line 1 has '1.0 O.00126' in place of a point"),
        (with_line(1, "about 1.0 0.00126"), "line 1 has"),
        (with_line(9, "nan nan"), "line 9 has"),
        (with_line(9, "0.3"), "line 9 has"),
        (with_line(9, "0.3 0.08 0.1"), "line 9 has 3 numbers, and most have 2"),
        (with_line(9, "0,3 0,08"), "use one decimal mark"),
        (with_line(9, "30 0.08"), r"its point \(30, 0.08\) lies far from all the others"),
        (with_line(35, "1.0"), "line 35 has"),
        (with_line(18, "999.0 999.0"), "several bodies"),
        (with_line(5, "0.7 -0.1"), r"crosses or touches itself at \(0.7\d+, -0.00\d+\)"),
        (lines(SELIG[:26]), r"starts at \(1, 0.00126\) and ends at \(0.25, .* seems to be missing"),
        (f"18 18\n{lines(UPPER)}{lines(LOWER[:-2])}", "counts 18 and 18, but 34 points"),
        (lines(SELIG, "{0} {1} {1}\n"), "3 of its 3 columns vary"),
        ("n,x,y\n" + lines(SELIG, "{n},{},{}\n") + "Mean,0.4,0.01", "line 37 is a summary"),
        ("0 0\n1 1\n0 0\n", "fewer than three different points"),
        ("0 0\n1 0\n2 0\n", "touches itself|encloses no area"),
        ("0.5 0.5\n" * 20_001, "20,001 points are past the limit of 20,000"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_faulty_file_is_refused_with_the_cause_and_the_place(content, message, tmp_path):
    with pytest.raises(InputError, match=f"Cannot use the outline '.*wing.dat': .*(?:{message})"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: shapes.outline("missing.dat"), "'missing.dat': no such file"),
        (lambda: shapes.outline([(0, 0), (1, 1), (1, 0), (0, 1)]), r"itself at \(0.5, 0.5\)"),
        (lambda: shapes.outline([(0, 0), (1, np.nan), (1, 0)]), "point 2 is not finite"),
        (lambda: shapes.outline(SELIG.T), r"must have the shape \(n, 2\)"),
        (lambda: shapes.outline(SELIG, chord=0), "chord must be a positive number"),
        (lambda: shapes.naca(12), "text of four digits"),
        (lambda: shapes.naca("23012"), "text of four digits"),
        (lambda: shapes.naca("2400"), "no thickness"),
        (lambda: shapes.naca("2012"), "camber at no position"),
        (lambda: shapes.circle(-1), "diameter must be a positive number"),
        (lambda: shapes.circle(centre=3), "centre must be two numbers"),
        (lambda: shapes.ellipse(angle=np.nan), "angle must be a number of degrees"),
        (lambda: shapes.rectangle(1, 1e-5), "too thin"),
    ],
)
def test_a_faulty_shape_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
