"""Time stepping: one state, one scheme and one guard, and engines that only advance."""
