"""The default settings, apart from the code that uses them so that the CLI starts quickly."""

PUBLISH = "tcp://127.0.0.1:5556"
HTTP = "127.0.0.1:9780"
FPS = 25.0
SEARCH_INTERVAL = 0.125
