"""The observations, costs and rewards of an agent."""
