"""Alerts in the protocols that a control room already speaks."""
