import pytest

from harness import tpch


@pytest.fixture(scope="session")
def tpch_data():
    return tpch.data(0.02)


@pytest.fixture(scope="session")
def tpch_answers(tpch_data):
    return tpch.reference_answers(tpch_data)
