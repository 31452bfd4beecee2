"""The portable archive, unpacked once, in a folder with a space in its name."""

import atexit
import functools
import platform
import subprocess
import tempfile
from pathlib import Path

from support import BUILD, CLRUN

VERSION = subprocess.check_output([CLRUN, "--version"], text=True).split()[1]
NAME = f"clrun-{VERSION}-linux-{platform.machine()}"
ARCHIVE = BUILD / f"{NAME}.tar.xz"


@functools.cache
def unpacked():
    """The archive's top folder."""
    temporary = tempfile.TemporaryDirectory(prefix="clrun test ")
    atexit.register(temporary.cleanup)
    subprocess.run(["tar", "xf", ARCHIVE, "-C", temporary.name], check=True)
    return Path(temporary.name).resolve() / NAME
