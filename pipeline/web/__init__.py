"""Everything served over HTTP: the console, /metrics and /healthz."""
