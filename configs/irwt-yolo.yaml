# The shipped detector. Paths are under `irwatch train --data`; docs/training.md has every key,
# and the commands that make refined/halmstad and the teacher.
network: irwt-yolo
preset: lean
motion: true
steps: 31200
batch: 12
image_size: 256
learning_rate: 0.002
imitation: 0.5
pasted: 0.55  # Halmstad's scenes give the class away, so most targets are shown elsewhere
mine_every: 600
seed: 2
data:
  - {path: halmstad/train, share: 56, every: 5, refined: refined/halmstad}
  - {path: antiuav/train, share: 8, every: 5}
  - {path: antiuav-stills, share: 23}
  - {path: sidd, share: 7}
  # These two give no class: they teach only that a target is there, and what is not one.
  - {path: sirst, share: 2}
  - {path: irstd-1k, share: 4}
  - {path: sim, share: 5}
