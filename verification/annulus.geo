// The gap between two circles about the origin, of radii 0.5 and 1, with `cells` along each quarter.
DefineConstant[ cells = 16 ];

Point(1) = {0, 0, 0};
For ring In {0:1}
  radius = 0.5 + 0.5 * ring;
  For i In {0:3}
    Point(2 + 4 * ring + i) = {radius * Cos(i * Pi / 2), radius * Sin(i * Pi / 2), 0};
  EndFor
  For i In {0:3}
    Circle(1 + 4 * ring + i) = {2 + 4 * ring + i, 1, 2 + 4 * ring + (i + 1) % 4};
  EndFor
EndFor
Curve Loop(1) = {5:8};
Curve Loop(2) = {1:4};
Plane Surface(1) = {1, 2};
Transfinite Curve{1:8} = cells + 1;

Physical Surface("fluid") = {1};
Physical Curve("inner") = {1:4};
Physical Curve("outer") = {5:8};
