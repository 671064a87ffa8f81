"""Tightens published boxes, and adds masks, with SAM and ARFC-WAHNet."""
