"""Reconstructs a stack of slices on several processes, with `jax.distributed` and `shard_map`.

Without arguments it starts two processes on this computer. On a cluster, run it on every host as

    python sharded_jax.py COORDINATOR_HOST:PORT PROCESSES RANK
"""

import socket
import subprocess
import sys

import jax
import matplotlib.pyplot as plt
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

from bartorch import apps, io
from bartorch.priors import Wavelet


def load_slice(index):
    """Stands in for a volume on disk: the one scan, with fewer samples in each further slice."""
    kspace, maps = io.brain_scan()
    kept = np.random.default_rng(index).random(kspace.shape[1:]) < 0.75**index
    kept[80:100, 105:125] = True
    return kspace * kept, maps


def reconstruct(kspace, maps):
    return apps.pics(kspace, maps, regularizers=Wavelet((-2, -1), 0.005), maxiter=30)


def work(coordinator, processes, rank):
    jax.distributed.initialize(
        coordinator,
        processes,
        rank,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,
    )
    mesh = jax.make_mesh((jax.device_count(),), ("slices",))
    sharding, share = NamedSharding(mesh, P("slices")), 2 * jax.local_device_count()

    # Each process reads only its own slices.
    own = zip(*map(load_slice, range(rank * share, (rank + 1) * share)), strict=True)
    scans = [jax.make_array_from_process_local_data(sharding, np.stack(part)) for part in own]
    each_shard = jax.shard_map(
        jax.vmap(reconstruct), mesh=mesh, in_specs=P("slices"), out_specs=P("slices")
    )
    program = jax.jit(each_shard).lower(*scans).compile()
    assert "all-gather" not in program.as_text()
    images = process_allgather(program(*scans), tiled=True)

    if rank == 0:
        alone = np.stack([reconstruct(*load_slice(index)) for index in range(len(images))])
        difference = np.linalg.norm(images - alone) / np.linalg.norm(alone)
        print(f"{len(images)} slices on {processes} processes; {difference:.1e} from one process's")
        assert difference < 1e-4
        sheet = np.hstack(abs(images))
        plt.imsave("sharded_jax.png", sheet, cmap="gray", vmax=0.7 * sheet.max())


def launch(processes):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        coordinator = f"127.0.0.1:{unused.getsockname()[1]}"
    command = [sys.executable, __file__, coordinator, str(processes)]
    workers = [subprocess.Popen([*command, str(rank)]) for rank in range(processes)]
    return any([worker.wait() for worker in workers])  # noqa: C419 (waits for all)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(launch(2))
    work(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
