"""Lists of probes as OpenFOAM and Nek5000 store them."""

import pytest

from hydroenv import InputError
from hydroenv.io.probes import read_probes

POINTS = "(1.5 -0.25 0.05)\n(2 1e-3 0.05) // The second (of two).\n"
IN_3D = {
    "dictionary": f"/* (9 9 9) */\nfields (p U);\nprobeLocations\n(\n{POINTS});\nlibs (sampling);",
    "on one line": "probeLocations ((1.5 -0.25 0.05)(2 1e-3 0.05));",
    "controlDict": f"FoamFile {{ format ascii; }}\nfunctions {{ p {{ points 2 (\n{POINTS}); }} }}",
    "bare list": f"2\n(\n{POINTS})\n",
    "bare points": POINTS,
    "output": "# Probe 0 (1.5 -0.25 0.05)\n# Probe 1 (2 0.001 0.05)  # Not Found\n"
    "#  Probe  0  1\n#  Time\n0.1  (1 0 0)  (1 0 0)\n",
    "hpts.in": "2\n1.5 -0.25 0.05\n2.0, 1.0D-3, 0.05\n",
    "his": " 2 !number of points\n1.5 -0.25 0.05\n2 1E-3 0.05\n0.1 1 0 0 3\n0.1 1 0 0 4\n",
}


def probes_in(text, tmp_path, **options):
    path = tmp_path / "probes"
    path.write_bytes(text.encode())
    return read_probes(path, **options)


@pytest.mark.parametrize("form", IN_3D)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_solvers_probes_are_read_in_the_plane_of_the_mesh(form, line_end, tmp_path):
    text = IN_3D[form].replace("\n", line_end)
    assert probes_in(text, tmp_path) == [[1.5, -0.25], [2, 0.001]]
    assert probes_in(text, tmp_path, in_span=True) == [[1.5, -0.25, 0.05], [2, 0.001, 0.05]]
    assert probes_in(text, tmp_path, dropped_axis=lambda: 1) == [[1.5, 0.05], [2, 0.05]]


@pytest.mark.parametrize(
    "text",
    [
        "2\n1.5 -0.25\n2 0.001\n0.1 1 0 3\n0.1 1 0 4\n",
        "2024\nx,y\n1.5,-0.25\n2,0.001\n",
        "2 probes (in the wake)\nx y\n1.5 -0.25\n2 0.001\n",
        "# From probeLocations\n1.5 -0.25\n2 0.001\n",
    ],
)
def test_two_coordinates_are_taken_as_they_are(text, tmp_path):
    assert probes_in(text, tmp_path, dropped_axis=lambda: 1) == [[1.5, -0.25], [2, 0.001]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f'#include "more"\nprobeLocations ({POINTS});', "line 1 has #include, .* never run"),
        ("probeLocations #codeStream { code #{ #}; };", "line 1 has #codeStream"),
        ("probeLocations (\n($x 0 0));", r"line 2 has \$x"),
        (f"probeLocations ({POINTS}", "cut short|not a point"),
        (f"probeLocations 3 ({POINTS});", "declares 3 probes, but has 2"),
        ("probeLocations (\n(1 2 3)\n(1 2)\n(1 2 3));", r"line 3 has '\( 1 2 \) \(', and not a"),
        ("probeLocations ((1 nan 3));", "line 1 has '1 nan 3' where numbers"),
        ("probeLocations ();", "no point"),
        (f"probeLocations ({POINTS});\nprobeLocations ({POINTS});", "lines 1 and 4 both begin"),
        ("# Probe 0 (1 2 3)\n# Probe 1 (1 2", "line 2 has 2 coordinates, not 3"),
        ("3\n1 2 0\n3 4 0\n", "line 1 declares 3 probes, but 2 follow"),
        ("1\n1 2 0\n3 4 0\n", "line 1 declares 1 probes, but 2 follow"),
        ("2\n1 2 0\n3 4\n", "line 3 has 2 coordinates, not 3"),
    ],
)
def test_a_list_that_is_unclear_is_refused(text, cause, tmp_path):
    with pytest.raises(InputError, match=f"Cannot use the probes .*({cause})"):
        probes_in(text, tmp_path)
