# IRWT-YOLO on IRSTD-1k's training list alone.
network: irwt-yolo
preset: medium
cameras: same
steps: 18000
batch: 16
image_size: 192
learning_rate: 0.003
pasted: 0.3
mine_every: 500
data:
  - {path: irstd-1k, held_out: 0.2}
