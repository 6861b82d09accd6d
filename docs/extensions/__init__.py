"""The extensions of Sphinx that make a site of pages which also read well in the repository."""
