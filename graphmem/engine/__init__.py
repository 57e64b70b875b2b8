"""Every operation, written once, on a store and its policies' replicas."""
