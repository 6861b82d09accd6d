// NACA 0012 of chord 1 at 10 degrees, about its quarter chord, in [-12, 16] x [-12, 12].

// What all cell sizes are divided by.
DefineConstant[ fineness = 1 ];
// The sizes at the wall, the nose and the tail, in the near wake, and far away.
DefineConstant[ wall = 0.027, nose = 0.008, tail = 0.014, wake = 0.06, far = 2.5 ];
// The gain in size for each unit of distance: from the wall, along the wake, and beside it.
DefineConstant[ growth = 0.28, wake_growth = 0.045, side_growth = 0.4 ];

angle = 10 * Pi / 180;
ends[] = {0, 0.16, 0.24, 0.36, 0.44, 0.56, 0.64, 1};  // The jets' edges are nodes.
n = 20;  // Points on each piece, evenly spaced in the root of x.

For half In {0:1}
  For piece In {0:6}
    points[] = {};
    For i In {0:n}
      x = ((1 - i / n) * Sqrt(ends[piece]) + i / n * Sqrt(ends[piece + 1]))^2;
      y = (1 - 2 * half) * 0.6 * (0.2969 * Sqrt(x) - 0.126 * x - 0.3516 * x^2 + 0.2843 * x^3 - 0.1036 * x^4);
      k = n * piece + i;
      tag = 100 + k + 1000 * half * (k > 0 && k < 7 * n);  // The sides share both of their ends.
      If (!Exists(made~{tag}))
        made~{tag} = 1;
        Point(tag) = {(x - 0.25) * Cos(angle) + y * Sin(angle), y * Cos(angle) - (x - 0.25) * Sin(angle), 0};
      EndIf
      points[] += tag;
    EndFor
    Spline(11 + 10 * half + piece) = points[];
  EndFor
EndFor

Point(1) = {-12, -12, 0};
Point(2) = {16, -12, 0};
Point(3) = {16, 12, 0};
Point(4) = {-12, 12, 0};
For i In {0:3}
  Line(1 + i) = {1 + i, 1 + (i + 1) % 4};
EndFor
Curve Loop(1) = {1:4};
Curve Loop(2) = {11:17, -27:-21};
Plane Surface(1) = {1, 2};

// Fine at the wall, the nose and the tail, in the wake, and on the way of a gust.
Field[1] = Distance;
Field[1].CurvesList = {11:17, 21:27};
Field[1].Sampling = 100;
Field[2] = MathEval;
Field[2].F = StrCat(
  Sprintf("Min(Min(%g + %g * F1, %g),", wall, growth, far),
  Sprintf("%g + 0.25 * Sqrt((x + 0.246)^2 + (y - 0.043)^2),", nose),
  Sprintf("%g + 0.25 * Sqrt((x - 0.739)^2 + (y + 0.13)^2),", tail),
  Sprintf("%g + %g * Max(x - 1, 0) + %g * Max(0.3 - x, Abs(y + 0.05) - 0.2 - Max(x, 0) / 20, 0),", wake, wake_growth, side_growth),
  "0.25 + 0.4 * Max(Abs(x + 1) - 1, Abs(y) - 1, 0))",
  Sprintf("/ %g", fineness));
Background Field = 2;
Mesh.MeshSizeExtendFromBoundary = 0;

Physical Surface("fluid", 1) = {1};
Physical Curve("inlet", 2) = {4};
Physical Curve("sides", 3) = {1, 3};
Physical Curve("outlet", 4) = {2};
Physical Curve("foil", 5) = {11:17, 21:27};
