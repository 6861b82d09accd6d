"""The Gymnasium interface: ids, one environment, a batch, and their episodes."""
