"""graphmem beside Chroma, mem0 and QuantEcon, in one run: `python -m benchmarks.speed`."""
