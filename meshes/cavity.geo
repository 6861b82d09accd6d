// The open cavity of Sipp and Lebedev (2007): a channel of height 0.5 over a unit square.

// Cell sizes at the cavity's corners, in the shear layer, on the cavity's walls and far away.
DefineConstant[ corner = 1/200, layer = 1/80, wall = 1/40, far = 1/8, growth = 0.22 ];

x[] = {-1.2, -0.4, -0.35, 0, 0, 1, 1, 1.1, 1.75, 2.5, 2.5, -1.2};
y[] = {0, 0, 0, 0, -1, -1, 0, 0, 0, 0, 0.5, 0.5};
For i In {0:11}
  Point(i + 1) = {x[i], y[i], 0};
EndFor
For i In {1:12}
  Line(i) = {i, i % 12 + 1};
EndFor
Curve Loop(1) = {1:12};
Plane Surface(1) = {1};

// Each size grows with the distance from where it is needed.
Field[1] = MathEval;
Field[1].F = Sprintf("%g + %g * Sqrt(Min(Min((x + 0.4)^2, x^2), (x - 1)^2) + y^2)", corner, growth);
Field[2] = MathEval;
Field[2].F = Sprintf(
  "%g * (1 + 1.5 * Max(x - 1.1, 0)) + %g * (Max(Abs(y) - 0.02, 0) + Max(-0.4 - x, 0))",
  layer, growth);
Field[3] = MathEval;
Field[3].F = Sprintf(
  "%g + Min(%g * Min(Min(Abs(x), Abs(x - 1)), Abs(y + 1)), %g) + 10 * Max(y, 0)",
  wall, growth, wall);
Field[4] = Min;
Field[4].FieldsList = {1, 2, 3};
Background Field = 4;
Mesh.MeshSizeMax = far;
Mesh.MeshSizeExtendFromBoundary = 0;

Physical Surface("fluid", 1) = {1};
Physical Curve("inlet", 2) = {12};
Physical Curve("top", 3) = {11};
Physical Curve("outlet", 4) = {10};
Physical Curve("slip", 5) = {1, 9};
Physical Curve("wall", 6) = {2, 4, 5, 6, 8};
Physical Curve("actuator", 7) = {3};
Physical Curve("sensor", 8) = {7};
