"""Wires sources, detectors and trackers together, and delivers what they find."""
