"""AgentMemory and its three faces: reward, policy and experience."""
