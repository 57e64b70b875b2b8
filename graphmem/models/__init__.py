"""The models that turn a log into advice, behind one protocol. No I/O."""
