"""Learned situations: the wordings that read and behave alike, and the values of their graph."""
