"""How good the advice is, on public tasks and beside simpler recipes."""
