"""Training for both networks."""
