# Fine-tunes the shipped detector, or `--weights`, on this folder's verdicts. See docs/adapting.md.
network: irwt-yolo
adapt: true
minutes: 12  # it ends after these or its steps, whichever come first
steps: 4000
batch: 8
learning_rate: 0.0002
data:
  - {path: ., share: 2}
  # On these, it must go on answering as it did. Any labelled data set can be added.
  - {path: made-up, share: 7}
  - {path: sim, share: 1}
