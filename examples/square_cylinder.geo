// A square of side 1 in [-5, 15] x [-5, 5], with a slot near the rear of its top and bottom.
// Mesh it with: ./run gmsh -2 examples/square_cylinder.geo
x[] = {-5, 15, 15, -5, -0.5, 0.2, 0.4, 0.5, 0.5, 0.4, 0.2, -0.5};
y[] = {-5, -5, 5, 5, -0.5, -0.5, -0.5, -0.5, 0.5, 0.5, 0.5, 0.5};
For i In {0:11}
  Point(i + 1) = {x[i], y[i], 0};
EndFor
For i In {1:4}
  Line(i) = {i, i % 4 + 1};
EndFor
For i In {1:8}
  Line(4 + i) = {4 + i, 5 + i % 8};
EndFor
Curve Loop(1) = {1:4};
Curve Loop(2) = {5:12};
Plane Surface(1) = {1, 2};

Field[1] = MathEval;
Field[1].F = "Min(0.06 + 0.25 * (Max(Abs(x), Abs(y)) - 0.5), 0.2 + 0.02 * x + 0.3 * Max(Max(Abs(y) - 1, -x), 0))";
Background Field = 1;
Mesh.MeshSizeExtendFromBoundary = 0;

Physical Surface("fluid") = {1};
Physical Curve("inlet") = {4};
Physical Curve("sides") = {1, 3};
Physical Curve("outlet") = {2};
Physical Curve("square") = {5:12};
