"""Running Gmsh, which is the extra `mesh`."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from types import ModuleType

from hydroenv.runtime.errors import InputError, InstallationError, require

_SYSTEM_PACKAGES = "libglu1-mesa libgl1 libxcursor1 libxft2 libxinerama1 libgomp1"
_LOCK = RLock()  # Gmsh has one global state in a process.


@contextmanager
def gmsh_session() -> Iterator[ModuleType]:
    """Yield the module `gmsh`, started quietly, on one thread and without the user's settings.

    Raises:
        InputError: If the program has started Gmsh itself, since its options would change the mesh.
    """
    require("gmsh", "mesh")
    try:
        import gmsh
    except OSError as error:
        raise InstallationError(
            f"Gmsh is installed, but a system library that it needs is not: {error}. On Debian or "
            f"Ubuntu, run `apt install {_SYSTEM_PACKAGES}`."
        ) from None

    with _LOCK:
        if gmsh.isInitialized():
            raise InputError("Gmsh is in use by this program: call gmsh.finalize() first.")
        gmsh.initialize(readConfigFiles=False, interruptible=False)
        try:
            gmsh.option.setNumber("General.Terminal", 0)
            gmsh.option.setNumber("General.NumThreads", 1)
            yield gmsh
        finally:
            gmsh.finalize()
