"""Draw the manual's pictures, each from a real run: ./run python -m docs.pictures [NAME ...]"""
