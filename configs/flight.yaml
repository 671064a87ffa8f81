# The shipped flight classifier. Paths are under `irwatch train --data`.
network: flight
steps: 2000
batch: 256
learning_rate: 0.015
data:
  - {path: halmstad/train}
  - {path: antiuav/train}
