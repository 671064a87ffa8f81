# After sirst.yaml, with its --weights. The network pools over its whole input, so it must also
# learn on cuts that are nearly the size of the images that it will search.
network: arfc-wahnet
preset: medium
whole_images: true
mirrored: true
sure_logit: 12  # on the training list, false blobs peak below this and nearly all true ones above
cameras: same
steps: 2600
batch: 4
image_size: 192
learning_rate: 0.001
pasted: 0.05  # with more, it marks specks of cloud
seed: 1
data:
  - {path: sirst, held_out: 0.1}
