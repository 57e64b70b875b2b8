"""The same API, over HTTP. Each call is written once, with no I/O, and serves `connect` and `aconnect`."""
