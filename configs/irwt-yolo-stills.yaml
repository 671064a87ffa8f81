# The first stage of the shipped detector's teacher: single pictures, with thresholded boxes.
network: irwt-yolo
preset: small
steps: 40000
batch: 8
image_size: 256
learning_rate: 0.002
pasted: 0.55  # Halmstad's scenes give the class away, so most targets are shown elsewhere
data:
  - {path: halmstad/train, share: 56, every: 5, loose_boxes: true}
  - {path: antiuav/train, share: 5, every: 5}
  - {path: antiuav-stills, share: 23}
  - {path: sidd, share: 7}
  # These two give no class: they teach only that a target is there, and what is not one.
  - {path: sirst, share: 2}
  - {path: irstd-1k, share: 4}
  - {path: sim, share: 5}
