"""Measurements of speed, memory and robustness: ./run python -m benchmarks.NAME"""
