"""The package as users run it: the command, training, other libraries, examples and the manual."""
