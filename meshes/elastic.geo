// A cylinder of diameter 1 in [-8, 24] x [-20, 20], which it blocks by 2.5 %.
// With half_width = 8 it is the domain of Borazjani and Sotiropoulos (2009).
// The lower half mirrors the upper, so that the steady flow has no lift.

// Cell sizes at the wall and in the near wake; the distance of the sides.
DefineConstant[ wall = 1/16, wake = 1/3.2, half_width = 20 ];

R = 0.5;
Point(1) = {0, 0, 0};
Point(2) = {-8, 0, 0};
Point(3) = {-R, 0, 0};
Point(4) = {R, 0, 0};
Point(5) = {24, 0, 0};
Line(1) = {2, 3};
Line(2) = {4, 5};

For half In {1:2}
  side = 3 - 2 * half;
  k = 10 * half;
  Point(k + 1) = {0, side * R, 0};
  Point(k + 2) = {24, side * half_width, 0};
  Point(k + 3) = {-8, side * half_width, 0};
  Circle(k + 1) = {3, 1, k + 1};
  Circle(k + 2) = {k + 1, 1, 4};
  Line(k + 3) = {5, k + 2};
  Line(k + 4) = {k + 2, k + 3};
  Line(k + 5) = {k + 3, 2};
  Curve Loop(half) = {1, k + 1, k + 2, 2, k + 3, k + 4, k + 5};
  Plane Surface(half) = {half};
EndFor
Periodic Surface{2} = {1} Affine{1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};

Field[1] = MathEval;
Field[1].F = Sprintf(
  "Min(%g + %g * (Sqrt(x^2 + y^2) - 0.5), %g * (1 + Max(x - 3, 0) / 12 + Max(Abs(y) - 2 - Max(x, 0) / 12, 0) + Max(-x, 0)))",
  wall, 0.7 * wake, wake);
Background Field = 1;
Mesh.MeshSizeMax = 12 * wake;
Mesh.MeshSizeExtendFromBoundary = 0;

Physical Surface("fluid", 1) = {1, 2};
Physical Curve("inlet", 2) = {15, 25};
Physical Curve("sides", 3) = {14, 24};
Physical Curve("outlet", 4) = {13, 23};
Physical Curve("cylinder", 5) = {11, 12, 21, 22};
