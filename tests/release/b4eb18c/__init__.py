"""The files that release b4eb18c wrote open whole, and go on as they did in that release.

No result here depends on `power`, on fluid that enters through an outlet, on buoyancy in a flow
with an outlet, or on balanced actuators with unequal limits. The release's values for those are
not ones to keep.
"""
