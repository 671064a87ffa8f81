"""IRWT-YOLO: YOLOv8 with BiFormer, DCPPA, RCSCAA and a fourth head at stride 4."""
