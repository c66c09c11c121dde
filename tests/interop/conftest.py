import pytest

from support.inverse_problem import SHAPE, InverseProblem

# Their libraries need older versions of ours, and so a venv of their own: see `make test-interop`.
collect_ignore = ["separate"]


@pytest.fixture(scope="session")
def problem():
    return InverseProblem()


@pytest.fixture
def steps(term):
    """ADMM's ρ, and the primal and dual steps for the stacked (A; G), that suit the term's G."""
    squared_norm = 1 + term.transform(SHAPE).norm_bound() ** 2
    return 5 / squared_norm, 0.05, 19 / squared_norm
