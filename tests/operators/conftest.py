"""Fixtures for the operator tests."""


def pytest_collection_modifyitems(config, items):
    """lavapipe compiles slowly, so without --full-size it takes every fourth of ONNX's cases."""
    if config.getoption("full_size"):
        return
    slow = [item for item in items if item.name.startswith("test_passes_unless_listed_as_refused[llvmpipe")]
    left_out = set(slow) - set(slow[::4])
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]
