// A cylinder of diameter 1 in [-5, 15] x [-5, 5] (Noack et al. 2003).
// The lower half mirrors the upper, so that the steady flow has no lift.

// Cell sizes at the wall, at the outlet's centre and far away.
DefineConstant[ wall = 1/16, outlet = 1/5, far = 1 ];

R = 0.5;
jet = 5 * Pi / 180;  // Half a jet's width: its edges are nodes.

Point(1) = {0, 0, 0};
Point(2) = {-5, 0, 0, far};
Point(3) = {-R, 0, 0, wall};
Point(4) = {R, 0, 0, wall};
Point(5) = {15, 0, 0, outlet};
Line(1) = {2, 3};
Line(2) = {4, 5};

For half In {1:2}
  side = 3 - 2 * half;
  k = 10 * half;
  Point(k + 1) = {-R * Sin(jet), side * R * Cos(jet), 0, wall};
  Point(k + 2) = {R * Sin(jet), side * R * Cos(jet), 0, wall};
  Point(k + 3) = {15, side * 5, 0, far};
  Point(k + 4) = {-5, side * 5, 0, far};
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

Physical Surface("fluid", 1) = {1, 2};
Physical Curve("inlet", 2) = {16, 26};
Physical Curve("sides", 3) = {15, 25};
Physical Curve("outlet", 4) = {14, 24};
Physical Curve("cylinder", 5) = {11:13, 21:23};
