# The shipped mask refiner. Paths are under `irwatch train --data`; docs/training.md has every key.
network: arfc-wahnet
preset: lean
steps: 6000
batch: 16
learning_rate: 0.003
pasted: 0.35
data:
  # Published masks.
  - {path: sirst, share: 15}
  - {path: irstd-1k, share: 25}
  - {path: sidd, share: 20}
  # Model-labelled masks.
  - {path: halmstad/train, share: 22, every: 15, refined: refined/halmstad}
  # Boxes only: masks come from thresholding the targets that stand against plain sky.
  - {path: antiuav-stills, share: 15}
  - {path: sim, share: 3}
