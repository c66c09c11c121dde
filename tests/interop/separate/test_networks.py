import deepinv
import jax
import monai
import numpy as np
import scico.denoiser
import torch

from bartorch import apps, io, linop, optim, priors

from support.inverse_problem import assert_near


def test_a_deepinv_network_gives_the_iterates_of_deepinvs_own_plug_and_play(rng):
    torch.manual_seed(0)
    network = deepinv.models.DRUNet(1, 1, nc=(4, 4, 4, 4), nb=1, pretrained=None).eval()
    y = rng.standard_normal((32, 32), np.float32)
    solver = deepinv.optim.PGD(
        deepinv.optim.L2(), deepinv.optim.PnP(network), stepsize=0.5, g_param=0.1, max_iter=3
    )
    batch = torch.tensor(y)[None, None]
    expected = solver(batch, deepinv.physics.Denoising(), init=(0 * batch, 0 * batch))

    term = priors.ImplicitPrior(network, 0.1, spatial=2, normalize=False, backend="torch")
    x = np.zeros_like(y)
    for _ in range(3):
        x = term.prox(x - 0.5 * (x - y))
    assert_near(x, expected.numpy(), 1e-4)


def test_a_deepinv_network_gives_a_numpy_reconstruction_the_image_of_a_torch_one():
    torch.manual_seed(0)
    network = deepinv.models.DRUNet(1, 1, nc=(4, 4, 4, 4), nb=1, pretrained=None).eval()
    term = priors.ImplicitPrior(network, 0.01, spatial=2, parts="magnitude", backend="torch")
    scan, options = io.brain_scan(), {"regularizers": term, "solver": "admm", "maxiter": 2}
    with torch.no_grad():
        expected = apps.pics(*map(torch.tensor, scan), **options)
    assert_near(apps.pics(*scan, **options), expected.numpy(), 1e-4)


def test_a_monai_network_denoises_complex_volumes_inside_compiled_jax(rng):
    torch.manual_seed(0)
    network = monai.networks.nets.UNet(3, 2, 2, channels=(4, 8), strides=(2,)).eval()
    channels = rng.standard_normal((3, 2, 4, 6, 8), np.float32)
    volumes = channels[:, 0] + 1j * channels[:, 1]
    peak = abs(volumes).max()
    expected = peak * network(torch.tensor(channels / peak)).detach().numpy()

    term = priors.ImplicitPrior(network, spatial=3, channels=2, backend="torch")
    # A unit step on the identity leads from any image back to the data.
    solve = jax.jit(lambda y: optim.ist(y, linop.Identity(y.shape), term, step=1.0, maxiter=2))
    assert_near(solve(volumes), expected[:, 0] + 1j * expected[:, 1], 1e-4)


def test_a_deepinv_network_trains_inside_our_solver():
    torch.manual_seed(0)
    network = deepinv.models.DRUNet(1, 1, nc=(4, 4, 4, 4), nb=1, pretrained=None)
    y = torch.randn(32, 32, dtype=torch.complex64)
    term = priors.ImplicitPrior(network, 0.1, spatial=2)
    optim.fista(y, linop.Identity(y.shape), term, maxiter=2).abs().sum().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in network.parameters())


def test_a_pretrained_network_removes_most_of_the_aliasing(rng):
    dncnn = scico.denoiser.DnCNN("6N")
    y, x = np.indices((48, 48)) - 24
    truth = ((np.hypot(y, x) < 18) - 0.5 * (np.hypot(y - 4, x) < 7)) * np.complex64(0.8 + 0.6j)
    truth, maps = truth.astype(np.complex64), np.ones((1, 48, 48), np.complex64)
    sense = linop.CartesianSense(maps, truth.shape, rng.random(y.shape) < 5 / (np.hypot(y, x) + 1))
    kspace = sense(truth)

    def denoiser(planes, sigma):
        return dncnn(planes[:, 0].T, sigma).T[:, None]

    term = priors.ImplicitPrior(denoiser, 0.03, spatial=2, backend="jax")
    found = apps.pics(kspace, maps, regularizers=term)
    assert np.linalg.norm(found - truth) < 0.5 * np.linalg.norm(sense.adjoint(kspace) - truth)
