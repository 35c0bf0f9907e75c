import pytest


@pytest.fixture(scope="session")
def build(program):
    """The build directory, which has the library and the examples beside the program."""
    return program.parent
