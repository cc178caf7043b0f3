# shellcheck shell=bash
# Sourced by the suites that need Python packages.

# Prints the path of a virtual environment that holds the packages of a requirements file.
# It is made once for each content of the file.
venv() {
    python3 - "$1" <<'PYTHON'
import fcntl, hashlib, os, subprocess, sys, venv
from pathlib import Path

requirements = Path(sys.argv[1])
digest = hashlib.sha256(sys.version.encode() + requirements.read_bytes()).hexdigest()[:16]
folder = Path(os.environ["TEST_CACHE"], "venvs", digest)
folder.parent.mkdir(parents=True, exist_ok=True)
with open(folder.with_suffix(".lock"), "w") as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    if not (folder / "complete").exists():
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        install = [folder / "bin/pip", "install", "-q", "--disable-pip-version-check"]
        subprocess.run([*install, "-r", requirements], stdout=sys.stderr, check=True)
        (folder / "complete").touch()
print(folder)
PYTHON
}
