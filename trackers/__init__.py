"""Links detections over time into tracks."""
