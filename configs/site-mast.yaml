# A mast with three cameras, whose alerts other machines subscribe to.
# First run `irwatch keys keys` beside this file, and set CAMERA_PASSWORD in the environment.
node: mast-1
publish: tcp://0.0.0.0:5556  # catch-up is on the next port, 5557
http: 0.0.0.0:9780
keys: keys                   # paths are relative to this file
state: state

alerts:
  classes: [drone]
  sensitivity: 0.5           # from 0, the fewest false alerts, to 1, the fewest misses

cameras:
  north:
    source: rtsp://camera.example/thermal
    username: viewer
    password: ${CAMERA_PASSWORD}
    pose: {latitude: 56.68, longitude: 12.82, altitude_m: 30, heading_deg: 90, tilt_deg: 10, hfov_deg: 24}
    zones:
      runway: [[0.1, 0], [0.9, 0], [0.9, 0.7], [0.1, 0.7]]
    ignore:                  # scenery; suspended while the view has moved
      turbine: [[0.62, 0.35], [0.7, 0.35], [0.7, 0.6], [0.62, 0.6]]
    overlays:                # burned-in text; always ignored
      clock: [[0, 0], [0.35, 0], [0.35, 0.05], [0, 0.05]]
  helipad:
    source: rtsp://helipad.example:8554/stream1
    transport: udp
    alerts:
      classes: [drone, helicopter]
  roof:
    source: /dev/v4l/by-id/usb-FLIR_Boson_12345-video-index0  # survives replugging
    profile: boson

# Each output needs its extra; docs/outputs.md has every key.
# outputs:
#   - {type: cot, url: "tcp://tak.example:8087", cameras: [north]}
#   - {type: sapient, url: "tcp://fusion.example:5020", cameras: [north]}
#   - {type: mqtt, url: "mqtt://broker.example", username: irwatch, password: "${MQTT_PASSWORD}"}
#   - {type: webhook, url: "https://control.example/alerts", events: [start, end]}
