# ARFC-WAHNet on SIRST's training list alone.
network: arfc-wahnet
preset: medium
whole_images: true
cameras: same
steps: 6000
batch: 8
image_size: 96
learning_rate: 0.003
pasted: 0.3
data:
  - {path: sirst, held_out: 0.1}
