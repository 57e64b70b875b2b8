"""MemRL: lessons retrieved by similarity and then by learned utility, and the credit that they get."""
