"""Controllers: running one, training one, and keeping one."""
