"""A batch of flows with their task. This layer turns actions into rewards, and has no episodes."""
