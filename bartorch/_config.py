"""Reports how this installation runs."""

from bartorch import _native
from bartorch._backends.lookup import loaded_backends

__version__ = "0.1.0"


def show_config() -> None:
    """Prints the version, the instruction set, the threads and each library's route to a kernel."""
    print(f"bartorch {__version__}")
    print(f"ISA: {_native.isa}")
    print(f"threads: {_native.get_num_threads()}")
    for backend in loaded_backends():
        print(f"{backend.name} route: {backend.route()}")
