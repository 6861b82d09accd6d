// The unit square, in a grid whose cells at the edges are `grading` times as wide as in the middle.
DefineConstant[ cells = 16, grading = 1 ];

Point(1) = {0, 0, 0};
Point(2) = {1, 0, 0};
Point(3) = {1, 1, 0};
Point(4) = {0, 1, 0};
For i In {1:4}
  Line(i) = {i, i % 4 + 1};
EndFor
Curve Loop(1) = {1:4};
Plane Surface(1) = {1};
Transfinite Curve{1:4} = cells + 1 Using Bump grading;
Transfinite Surface{1} Alternate;

Physical Surface("fluid") = {1};
Physical Curve("lid") = {3};
Physical Curve("walls") = {1, 2, 4};
