// A cylinder of diameter 1 in [-7.5, 22.5] x [-7.5, 7.5] (Suarez et al. 2025).
// The lower half mirrors the upper, so that the steady flow has no lift.

// Cell sizes at the wall and in the near wake.
DefineConstant[ wall = 1/16, wake = 1/5 ];

R = 0.5;
jet = 5 * Pi / 180;  // Half a jet's width: its edges are nodes.

Point(1) = {0, 0, 0};
Point(2) = {-7.5, 0, 0};
Point(3) = {-R, 0, 0};
Point(4) = {R, 0, 0};
Point(5) = {22.5, 0, 0};
Line(1) = {2, 3};
Line(2) = {4, 5};

For half In {1:2}
  side = 3 - 2 * half;
  k = 10 * half;
  Point(k + 1) = {-R * Sin(jet), side * R * Cos(jet), 0};
  Point(k + 2) = {R * Sin(jet), side * R * Cos(jet), 0};
  Point(k + 3) = {22.5, side * 7.5, 0};
  Point(k + 4) = {-7.5, side * 7.5, 0};
  Circle(k + 1) = {3, 1, k + 1};
  Circle(k + 2) = {k + 1, 1, k + 2};
  Circle(k + 3) = {k + 2, 1, 4};
  Line(k + 4) = {5, k + 3};
  Line(k + 5) = {k + 3, k + 4};
  Line(k + 6) = {k + 4, 2};
  Transfinite Curve{k + 2} = 1 + Ceil(2 * jet * R / wall - 0.1);
  Curve Loop(half) = {1, k + 1, k + 2, k + 3, 2, k + 4, k + 5, k + 6};
  Plane Surface(half) = {half};
EndFor
Periodic Surface{2} = {1} Affine{1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};

Field[1] = MathEval;
Field[1].F = Sprintf(
  "Min(%g + %g * (Sqrt(x^2 + y^2) - 0.5), %g * (1 + Max(x - 3, 0) / 5 + 2 * Max(Abs(y) - 1.2 - Max(x, 0) / 10, 0) + 2 * Max(-x, 0)))",
  wall, 1.1 * wake, wake);
Background Field = 1;
Mesh.MeshSizeMax = 12 * wake;
Mesh.MeshSizeExtendFromBoundary = 0;

Physical Surface("fluid", 1) = {1, 2};
Physical Curve("inlet", 2) = {16, 26};
Physical Curve("sides", 3) = {15, 25};
Physical Curve("outlet", 4) = {14, 24};
Physical Curve("cylinder", 5) = {11:13, 21:23};
