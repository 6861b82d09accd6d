"""Our numbers beside published ones: ./run python -m verification"""
