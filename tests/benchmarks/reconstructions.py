"""Whole reconstructions of the shipped scan, beside the `bart` command."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bartorch import apps, io, linop, optim, priors
from benchmarks.libraries import LIBRARIES, require_agreement
from benchmarks.report import Row
from benchmarks.timing import burst, race

TV = priors.TotalVariation((-2, -1), 0.005)
TV_OBJECTIVE = 31.31  # where 100 iterations of BART 1.0 end; the minimum is 31.242


def reconstructions(bart, chosen):
    kspace, maps = io.brain_scan()
    wavelet = priors.Wavelet((-2, -1), 0.005)
    for label, flag, settings in [
        ("pics, wavelet, 100 iterations", "W", {"regularizers": wavelet, "maxiter": 100}),
        (
            f"pics, TV, to objective {TV_OBJECTIVE}",
            "T",
            {"regularizers": TV, "maxiter": _rounds_for_tv(kspace, maps)},
        ),
    ]:

        def pics(kspace, maps, settings=settings):
            return apps.pics(kspace, maps, **settings)

        timers, expected = {}, pics(kspace, maps)
        for name, library in LIBRARIES.items():
            arrays = [library.asarray(x.copy()) for x in (kspace, maps)]
            require_agreement(label, library.result(pics, *arrays), expected, 1e-3)
            timers[name] = library.timer(pics, *arrays)
        with tempfile.TemporaryDirectory() as folder:
            times = race({**timers, "bart": _command_timer(Path(folder), kspace, maps, flag)})
        yield Row(label, "bart pics", times.pop("bart"), times)


def _rounds_for_tv(kspace, maps):
    """The fewest rounds after which the default solver has reached the objective."""
    y = kspace / optim.data_scaling(kspace, spatial_ndim=2)
    model = linop.CartesianSense(maps, maps.shape[1:], np.any(kspace != 0, axis=0))
    for rounds in range(1, 500):
        x = apps.pics(kspace, maps, regularizers=TV, maxiter=rounds, rescale=False)
        if np.linalg.norm(model(x) - y) ** 2 / 2 + TV(x) <= TV_OBJECTIVE:
            return rounds
    raise AssertionError("the TV solve does not reach its objective")


def _command_timer(folder, kspace, maps, flag):
    for name, array in [("kspace", kspace), ("maps", maps)]:
        io.write_cfl(folder / name, array[:, None])
    command = ["bart", "pics", "-S", "-i100", f"-R{flag}:3:0:0.005", "kspace", "maps", "image"]
    return lambda: burst(
        lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True)
    )
