"""Tells what a target is from how it flies: its path, and how its mask and warmth vary."""
