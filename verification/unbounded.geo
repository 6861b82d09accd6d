// A cylinder of diameter 1 in [-25, 25] x [-25, 25], which it blocks by 2 %.
// The cells are finest where the vortices form, as that is where a wave along z grows.

DefineConstant[ fineness = 1 ];

R = 0.5;
Point(1) = {0, 0, 0};
Point(2) = {-25, 0, 0};
Point(3) = {-R, 0, 0};
Point(4) = {R, 0, 0};
Point(5) = {25, 0, 0};
Line(1) = {2, 3};
Line(2) = {4, 5};

For half In {1:2}
  side = 3 - 2 * half;
  k = 10 * half;
  Point(k + 1) = {0, side * R, 0};
  Point(k + 2) = {25, side * 25, 0};
  Point(k + 3) = {-25, side * 25, 0};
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
  "Min(0.05 + 0.2 * (Sqrt(x^2 + y^2) - 0.5), 0.12 + 0.04 * Max(x - 2, 0) + 0.35 * Max(Abs(y) - 0.8 - Max(x, 0) / 8, 0) + 0.35 * Max(-x, 0)) / %g",
  fineness);
Background Field = 1;
Mesh.MeshSizeExtendFromBoundary = 0;

Physical Surface("fluid", 1) = {1, 2};
Physical Curve("inlet", 2) = {15, 25};
Physical Curve("sides", 3) = {14, 24};
Physical Curve("outlet", 4) = {13, 23};
Physical Curve("cylinder", 5) = {11, 12, 21, 22};
