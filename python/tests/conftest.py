"""The tests run on the installed package, or from the checkout as docs/guide/python.md says."""

import pytest

import sumac


@pytest.fixture
def con():
    connection = sumac.connect()
    yield connection
    connection.close()
