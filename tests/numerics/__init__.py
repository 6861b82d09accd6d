"""Exact solutions, orders of convergence, gradients, and the engines against each other."""
