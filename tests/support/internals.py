"""The tests' one way past the public API, and calls that they make under a shorter name."""


def core_of(memory):
    """For a test that watches the store, or makes it fail."""
    return getattr(memory, "served", memory)._core


def publish_values(memory, policy):
    return memory.policy(policy).publish()
