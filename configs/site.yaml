# A site that needs no hardware: try `irwatch check -c configs/site.yaml`, then `irwatch run`.
# docs/site.md has every key. Corners are [x, y], as fractions of the picture from its top left.
cameras:
  north:
    source: sim
    zones:  # alerts start only in here
      approach: [[0, 0], [1, 0], [1, 0.75], [0, 0.75]]
