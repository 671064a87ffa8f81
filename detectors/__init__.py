"""Finds targets in frames and outlines them. Only `networks`, `training` and export need torch."""
