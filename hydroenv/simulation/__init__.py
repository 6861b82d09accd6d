"""A batch of flows with their task. It turns actions into rewards, and knows no episodes."""
