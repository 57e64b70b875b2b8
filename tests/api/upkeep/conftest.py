"""Upkeep works beside the store, so its tests do not run again through a server."""

import pytest


@pytest.fixture
def reach():
    return lambda memory: memory
