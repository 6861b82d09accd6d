// The backward-facing step of Boujo and Gallaire (2015), of height 0.5.

// Cell sizes at the step's corner, in the inlet channel and in the main channel.
DefineConstant[ corner = 1/50, inlet = 1/14, channel = 1/9 ];

x[] = {-2.5, -0.35, 0, 0, 5.9, 6.1, 25, 25, -2.5};
y[] = {0, 0, 0, -0.5, -0.5, -0.5, -0.5, 0.5, 0.5};
For i In {0:8}
  Point(i + 1) = {x[i], y[i], 0};
EndFor
For i In {1:9}
  Line(i) = {i, i % 9 + 1};
EndFor
Curve Loop(1) = {1:9};
Plane Surface(1) = {1};

Field[1] = MathEval;
Field[1].F = Sprintf(
  "Min(%g + %g * Sqrt(x^2 + y^2), %g + %g * Min(Max(x, 0) / 5, 1) + %g * Max(x - 14, 0) / 20)",
  corner, 3 * inlet, inlet, channel - inlet, channel);
Background Field = 1;
Mesh.MeshSizeExtendFromBoundary = 0;

Physical Surface("fluid", 1) = {1};
Physical Curve("inlet", 2) = {9};
Physical Curve("outlet", 3) = {7};
Physical Curve("wall", 4) = {1, 3, 4, 6, 8};
Physical Curve("actuator", 5) = {2};
Physical Curve("sensor", 6) = {5};
