"""Routes, access and the processes that serve them."""
