"""The models of chats, whose states never repeat: precedents, and the judge. Neither needs an embedder."""
