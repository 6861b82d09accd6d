// The fluidic pinball: three cylinders of diameter 1 in [-6, 20] x [-6, 6].
// The lower half mirrors the upper, so that the symmetric steady flow stays symmetric.

// Cell sizes at the cylinders, in the near wake and far away; the x of the rear pair.
DefineConstant[ wall = 1/14, wake = 1/3.5, far = 1, rear = 1.299 ];

R = 0.5;
Point(1) = {0, 0, 0};
Point(2) = {-6, 0, 0};
Point(3) = {-R, 0, 0};
Point(4) = {R, 0, 0};
Point(5) = {20, 0, 0};
Line(1) = {2, 3};
Line(2) = {4, 5};

For half In {1:2}
  side = 3 - 2 * half;
  k = 20 * half;
  Point(k + 1) = {0, side * R, 0};
  Point(k + 2) = {20, side * 6, 0};
  Point(k + 3) = {-6, side * 6, 0};
  Circle(k + 1) = {3, 1, k + 1};
  Circle(k + 2) = {k + 1, 1, 4};
  Line(k + 3) = {5, k + 2};
  Line(k + 4) = {k + 2, k + 3};
  Line(k + 5) = {k + 3, 2};
  Curve Loop(k) = {1, k + 1, k + 2, 2, k + 3, k + 4, k + 5};

  Point(k + 9) = {rear, side * 0.75, 0};
  For i In {0:3}
    Point(k + 10 + i) = {rear + R * Cos(i * Pi / 2), side * (0.75 + R * Sin(i * Pi / 2)), 0};
  EndFor
  For i In {0:3}
    Circle(k + 10 + i) = {k + 10 + i, k + 9, k + 10 + (i + 1) % 4};
  EndFor
  Curve Loop(k + 1) = {k + 10 : k + 13};
  Plane Surface(half) = {k, k + 1};
EndFor
Periodic Surface{2} = {1} Affine{1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};

Field[1] = MathEval;
Field[1].F = Sprintf(
  "%g + %g * (Sqrt(Min(x^2 + y^2, (x - %g)^2 + (Abs(y) - 0.75)^2)) - 0.5)", wall, wake, rear);
Field[2] = MathEval;
Field[2].F = Sprintf(
  "%g * (1 + Max(x - 5, 0) / 15 + Max(Abs(y) - 1.5 - Max(x, 0) / 12, 0) + Max(1 - x, 0))", wake);
Field[3] = Min;
Field[3].FieldsList = {1, 2};
Background Field = 3;
Mesh.MeshSizeMax = far;
Mesh.MeshSizeExtendFromBoundary = 0;

Physical Surface("fluid", 1) = {1, 2};
Physical Curve("inlet", 2) = {25, 45};
Physical Curve("sides", 3) = {24, 44};
Physical Curve("outlet", 4) = {23, 43};
Physical Curve("front", 5) = {21, 22, 41, 42};
Physical Curve("top", 6) = {30:33};
Physical Curve("bottom", 7) = {50:53};
