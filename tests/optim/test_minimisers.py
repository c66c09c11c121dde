"""ADMM and PRIDU are held to the minimiser, which is known here by other means."""

import cvxpy as cp
import numpy as np
import pytest

from bartorch import apps, io, linop, optim, priors

from support import assert_close, recordings
from support.problems import dense, main_backends, sense, small_scan
from support.recordings import term_of

SHAPE, AXES = (4, 6), (-2, -1)
splitting = pytest.mark.parametrize("solver", [optim.ADMM, optim.PRIDU])


def differences(scales=(1, 1)):
    basis = np.eye(np.prod(SHAPE)).reshape(*SHAPE, -1)
    return [s * (np.roll(basis, -1, a) - basis).reshape(24, 24) for a, s in enumerate(scales)]


def norms(rows):
    parts = [part(row) for row in rows for part in (cp.real, cp.imag)]
    return cp.sum(cp.norm(cp.vstack(parts), 2, axis=0))


def squares(v):
    return cp.sum_squares(cp.real(v)) + cp.sum_squares(cp.imag(v))


def unknown():
    return cp.Variable(np.prod(SHAPE), complex=True)


def tv(x, scales=(1, 1)):
    return norms([d @ x for d in differences(scales)])


def tgv(x, scales=(1, 1)):
    d, u = differences(scales), [unknown(), unknown()]
    rows = (
        [scales[j] * (differences()[j] @ u[i] + differences()[i] @ u[j]) / 2 for i in (0, 1)]
        for j in (0, 1)
    )
    return norms([d[i] @ x + u[i] for i in (0, 1)]) + 3**0.5 * sum(map(norms, rows))


def infimal(penalty, x):
    z = unknown()
    return penalty(x + z, (1, 0.3)) + penalty(z, (0.3, 1))


def laplace(x):
    rows, columns = (2 * np.eye(n) + np.eye(n, k=1) + np.eye(n, k=-1) for n in SHAPE)
    return norms([(16 * np.eye(24) - np.kron(rows, columns)) @ x])


FOURIER = np.kron(*(np.fft.fft(np.eye(n)) for n in SHAPE))
SCALES = {"tvscales": (1, 0.3), "tvscales2": (0.3, 1)}
CONVEX = {
    "l1": ([priors.L1(0.3)], lambda x: 0.3 * norms([x])),
    "tv": ([priors.TotalVariation(AXES, 0.1)], lambda x: 0.1 * tv(x)),
    "tv+l2": (
        [priors.TotalVariation(AXES, 0.1), priors.L2(0.2)],
        lambda x: 0.1 * tv(x) + 0.1 * squares(x),
    ),
    "fourier": ([priors.FourierL1(AXES, 0.05)], lambda x: 0.05 * norms([FOURIER @ x])),
    "laplace": ([priors.Laplace(AXES, 0.02)], lambda x: 0.02 * laplace(x)),
    "imaginary": ([priors.ImaginaryL1(0.2)], lambda x: 0.2 * cp.norm1(cp.imag(x))),
    "tgv+l1": (
        [priors.TotalGeneralizedVariation(AXES, 0.1), priors.L1(0.05)],
        lambda x: 0.1 * tgv(x) + 0.05 * norms([x]),
    ),
    "ictv+tgv": (
        [
            priors.InfimalConvolutionTV(AXES, 0.1, **SCALES),
            priors.TotalGeneralizedVariation(AXES, 0.03),
        ],
        lambda x: 0.1 * infimal(tv, x) + 0.03 * tgv(x),
    ),
    "ictgv": ([priors.InfimalConvolutionTGV(AXES, 0.1, **SCALES)], lambda x: 0.1 * infimal(tgv, x)),
}


@pytest.mark.parametrize("name", CONVEX)
def test_long_runs_agree_with_a_convex_solver(name, rng):
    (terms, penalty), (y, *model) = CONVEX[name], small_scan(rng, SHAPE)
    A, x = sense(*model), unknown()
    objective = squares(dense(A) @ x - y.ravel()) / 2 + penalty(x)
    cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)

    solvers = [solver(terms, maxiter=3000, tol=1e-6) for solver in (optim.ADMM, optim.PRIDU)]
    if name == "l1":
        solvers.append(optim.FISTA(terms, maxiter=300))
    for solver in solvers:
        assert_close(solver(y, A), x.value.reshape(SHAPE), 2e-4)


@pytest.mark.parametrize(
    "solver",
    [
        optim.ADMM(CONVEX["tv"][0], rho=0.05, cg_maxiter=10, tol=1e-6, maxiter=3000),
        optim.ADMM(CONVEX["tv"][0], rho=2.0, cg_maxiter=1, tol=1e-6, maxiter=3000),
        optim.PRIDU(CONVEX["tv"][0], step=0.1, tol=1e-6, maxiter=3000),
    ],
    ids=repr,
)
def test_settings_change_the_path_but_not_the_minimiser(solver, rng):
    y, *model = small_scan(rng, SHAPE)
    reference = optim.ADMM(solver.regularizers, tol=1e-7).solve(y, sense(*model))
    solution = solver.solve(y, sense(*model))
    assert solution.converged
    assert solution.iterations != reference.iterations
    assert_close(solution.x, reference.x, 1e-4)


@splitting
def test_terms_with_auxiliary_variables_give_the_same_image_everywhere(backend, solver, rng):
    arrays = small_scan(rng, SHAPE, np.complex64)

    def solve(y, *model):
        return solver(CONVEX["tgv+l1"][0], maxiter=6)(y, sense(*model))

    image = backend.run(solve, *arrays)

    assert image.dtype == np.complex64
    assert_close(image, solve(*small_scan(np.random.default_rng(0), SHAPE)), 1e-4)


def has_exact_terms(case):
    inexact = ("Wavelet", "Generalized", "Infimal")
    names = [entry["name"] for entry in case["terms"]]
    return case["solver"] in ("admm", "pridu") and not any(w in n for w in inexact for n in names)


@pytest.mark.parametrize("case", recordings("pics", where=has_exact_terms))
def test_a_default_solve_ends_no_higher_than_barts(case):
    kspace, maps, recorded = map(case.array, ("kspace", "maps", "y"))
    terms, shape = list(map(term_of, case["terms"])), tuple(case["image_shape"])
    scale = case["args"].get("scaling") or optim.data_scaling(kspace, spatial_ndim=maps.ndim - 1)
    y, A = kspace / scale, linop.CartesianSense(maps, shape, (kspace != 0).any(axis=-maps.ndim))
    recorded = recorded / scale if case["args"].get("rescale") else recorded
    if priors.NonNegative() in terms:  # BART's image only nearly meets the constraint
        recorded = priors.NonNegative().prox(recorded)

    def objective(x):
        return np.linalg.norm(A(x) - y) ** 2 / 2 + sum(term(x) for term in terms)

    for solver in (optim.admm, optim.pridu):
        assert objective(solver(y, A, terms)) <= 1.001 * objective(recorded) < np.inf


@splitting
def test_total_variation_on_the_brain_scan_ends_near_its_minimum(solver):
    kspace, maps = io.brain_scan()
    y, A = kspace / optim.data_scaling(kspace, spatial_ndim=2), sense(maps, (kspace != 0).any(0))
    term = priors.TotalVariation(AXES, 0.005)

    def objective(x):
        return np.linalg.norm(A(x) - y) ** 2 / 2 + term(x)

    assert 31.24 < objective(solver(term)(y, A)) < 1.005 * 31.242
    # ADMM applies AᴴA twice in a round, and PRIDU once.
    assert objective(solver(term, maxiter=15 if solver is optim.ADMM else 60)(y, A)) < 31.31


@splitting
@main_backends
def test_a_step_edge_loses_the_height_that_its_weight_asks_for(backend, solver):
    y, term = np.repeat(np.float32([0, 1]), 32), priors.TotalVariation(0, 4.0)
    image = backend.run(lambda y: solver(term)(y, linop.Identity((64,))), y)
    assert np.abs(image - np.repeat([0.25, 0.75], 32)).max() < 0.002


@pytest.mark.parametrize(
    "term", [priors.FourierL1(AXES, 0.05), priors.Laplace(AXES, 0.02)], ids=repr
)
def test_pics_does_not_drop_a_terms_transform(term, rng):
    y, maps, pattern = small_scan(rng, SHAPE)
    image = apps.pics(y, maps, regularizers=term, scaling=1.0)
    assert_close(image, optim.pridu(y, sense(maps, pattern), term, tol=1e-6), 5e-3)


@splitting
@main_backends
def test_the_image_meets_a_constraint_exactly(backend, solver):
    terms, y = [priors.L1(1.0), priors.NonNegative()], np.array([3 - 2j, -2 + 4j, -0.5])
    image = backend.run(lambda y: solver(terms)(y, linop.Identity((3,))), y)
    assert min(image.real.min(), image.imag.min()) >= 0
    assert_close(image, [2, 3j, 0], 1e-3)


@splitting
@pytest.mark.parametrize(("data", "gain"), [(1e-20, 1), (1e20, 1), (1, 1e-4), (1, 1e4)])
def test_defaults_follow_the_scale_of_the_data_and_the_operator(solver, data, gain, rng):
    y, maps, pattern = small_scan(rng, SHAPE, np.complex64)

    def solve(data, gain):
        term = priors.TotalVariation(AXES, 0.1 * data * gain)
        return solver(term).solve(y * data, sense(maps * gain, pattern))

    scaled, plain = solve(data, gain), solve(1, 1)

    assert abs(scaled.iterations - plain.iterations) <= 0.1 * plain.iterations
    assert_close(scaled.x, plain.x * data / gain, 1e-3)


@splitting
@main_backends
def test_a_real_image_stays_real_under_a_fourier_term(backend, solver):
    y, term = np.array([4.0, 0, 4, 0]), priors.FourierL1(0, 0.5)
    image = backend.run(lambda y: solver(term)(y, linop.Identity((4,))), y)
    assert image.dtype == y.dtype
    assert_close(image, [3, 0, 3, 0], 1e-3)  # both coefficients of 8 shrink by 4·0.5


@splitting
def test_a_distant_start_does_not_loosen_the_stopping_rule(solver):
    y = np.array([1.0, 2.0, 4.0])
    image = solver(priors.L1(0.5))(y, linop.Identity((3,)), np.array([1e6, -1e6, 1e6]))
    assert_close(image, y - 0.5, 1e-3)
