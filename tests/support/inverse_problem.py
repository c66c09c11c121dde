"""A small reconstruction with one minimiser, for other libraries' solvers to find."""

import numpy as np

from bartorch import linop, optim, priors

SHAPE = (16, 16)
#: Haar, because only an orthogonal transform makes the prox exact, so that all solvers agree.
WAVELET = priors.Wavelet((-2, -1), 0.05, family="haar", randshift=False)
SPUN = priors.Wavelet((-2, -1), 0.05)
TV = priors.TotalVariation((-2, -1), 0.05)
#: Its transform keeps the shape, so that only the result shows whether it was applied.
FOURIER = priors.FourierL1((-2, -1), 0.01)


class InverseProblem:
    """½‖gains·Fx − y‖² plus a term, with F centred and unitary and gains between 0.6 and 1."""

    def __init__(self):
        rng = np.random.default_rng(0)
        noise = rng.standard_normal((2, *SHAPE))
        image = 0.1 * (noise[0] + 1j * noise[1])
        image[3:11, 5:14] += 1 - 0.5j
        self.gains = rng.uniform(0.6, 1, SHAPE)
        self.A = linop.Diagonal(self.gains, SHAPE) @ linop.FFT(SHAPE, (0, 1))
        self.y = self.A(image)
        self.start = np.zeros(SHAPE, complex)

    def minimiser(self, term):
        return optim.admm(self.y, self.A, term, maxiter=2000, tol=1e-7)

    def ist(self, term, maxiter):
        """The iterate of proximal gradient descent from zero, with step 1 and shift k at step k."""
        x = self.start
        for k in range(maxiter):
            x = term.prox(x - self.A.adjoint(self.A(x) - self.y), iteration=k)
        return x


def assert_near(found, expected, tolerance=1e-3):
    error = np.linalg.norm(np.asarray(found).reshape(expected.shape) - expected)
    assert error <= tolerance * np.linalg.norm(expected)
