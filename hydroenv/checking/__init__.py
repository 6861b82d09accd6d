"""The error of a case's results: from its mesh, its time step, its box and its averaging."""
