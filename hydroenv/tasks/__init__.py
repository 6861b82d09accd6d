"""What an agent observes, and what it is paid."""
