// The benchmark of Schaefer and Turek (1996), scaled to a cylinder of diameter 1.

// Cell sizes at the cylinder, in its near wake and at the outlet.
DefineConstant[ wall = 1/16, wake = 1/4.5, outlet = 1/2.8 ];

R = 0.5;
jet = 5 * Pi / 180;  // Half a jet's width: its edges are nodes.

Point(1) = {0, 0, 0};
Point(2) = {R, 0, 0};
Point(3) = {R * Sin(jet), R * Cos(jet), 0};
Point(4) = {-R * Sin(jet), R * Cos(jet), 0};
Point(5) = {-R, 0, 0};
Point(6) = {-R * Sin(jet), -R * Cos(jet), 0};
Point(7) = {R * Sin(jet), -R * Cos(jet), 0};
For i In {0:5}
  Circle(i + 1) = {2 + i, 1, 2 + (i + 1) % 6};
EndFor
Transfinite Curve{2, 5} = 1 + Ceil(2 * jet * R / wall - 0.1);

Point(11) = {-2, -2, 0};
Point(12) = {20, -2, 0};
Point(13) = {20, 2.1, 0};
Point(14) = {-2, 2.1, 0};
For i In {0:3}
  Line(11 + i) = {11 + i, 11 + (i + 1) % 4};
EndFor
Curve Loop(1) = {11:14};
Curve Loop(2) = {1:6};
Plane Surface(1) = {1, 2};

Field[1] = MathEval;
Field[1].F = Sprintf(
  "Min(%g + %g * (Sqrt(x*x + y*y) - 0.5), %g + %g * Max(x - 3, 0) + %g * Max(Abs(y) - 1, 0))",
  wall, wake, wake, (outlet - wake) / 17, wake / 2);
Background Field = 1;
Mesh.MeshSizeExtendFromBoundary = 0;

Physical Surface("fluid", 1) = {1};
Physical Curve("inlet", 2) = {14};
Physical Curve("walls", 3) = {11, 13};
Physical Curve("outlet", 4) = {12};
Physical Curve("cylinder", 5) = {1:6};
