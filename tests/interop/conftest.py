import pytest

from support.inverse_problem import InverseProblem

# Their libraries need older versions of ours, and so a venv of their own: see `make test-interop`.
collect_ignore = ["separate"]


@pytest.fixture(scope="session")
def problem():
    return InverseProblem()
