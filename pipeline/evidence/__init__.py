"""What is kept of each alert: a snapshot, a magnified crop and a clip."""
