# After irstd-1k.yaml, with its --weights: larger cuts, in which targets are as rare as they are.
network: irwt-yolo
preset: medium
mirrored: true
cameras: same
steps: 1500
batch: 6
image_size: 320
learning_rate: 0.001
pasted: 0.0
mine_every: 300
seed: 1
data:
  - {path: irstd-1k, held_out: 0.2}
