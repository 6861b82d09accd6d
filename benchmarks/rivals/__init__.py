"""hydroenv beside other solvers, in time against error: ./run python -m benchmarks.rivals"""
