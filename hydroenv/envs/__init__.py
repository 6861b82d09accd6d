"""Gymnasium's interfaces on one batch of simulations: a single environment is a batch of one."""
