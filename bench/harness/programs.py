"""Builds and installs drivers. Each function returns a `Program`, which does so on demand."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "taskyard"


class SetupError(Exception):
    """Something that a workload needs could not be built or installed."""


def set_up(*command):
    """Runs one step of a set-up and returns its stdout."""
    command = list(map(str, command))
    try:
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    except FileNotFoundError:
        raise SetupError(f"{command[0]} is not installed") from None
    except subprocess.CalledProcessError:
        raise SetupError(f"this failed: {' '.join(command)}") from None


def _cargo_program(binary, *options):
    @cache
    def build():
        cargo = ["cargo", "build", "--release", "--message-format=json-render-diagnostics"]
        messages = map(json.loads, set_up(*cargo, "--bin", binary, *options).splitlines())
        return [next(message["executable"] for message in messages if message.get("executable"))]

    return build


def own_program(package, binary=None):
    """A binary of taskyard's workspace. They all get the same features, and so share one build."""
    manifest = ROOT / "Cargo.toml"
    return _cargo_program(binary or package, "--manifest-path", manifest, "--workspace")


def peer_program(directory, binary):
    """A binary of the separate workspace in `directory`, at the versions in its lock file."""
    manifest = directory / "Cargo.toml"
    options = ["--locked", "--manifest-path", manifest, "--target-dir", CACHE / "peers"]
    return _cargo_program(binary, *options)


def python_program(script):
    """A script, with the packages in the `requirements.txt` beside it."""

    @cache
    def install():
        requirements = script.with_name("requirements.txt")
        home = CACHE / "python" / script.parent.relative_to(ROOT)
        python, installed = home / "bin" / "python", home / requirements.name
        if not installed.exists() or installed.read_text() != requirements.read_text():
            set_up(sys.executable, "-m", "venv", "--clear", home)
            set_up(python, "-m", "pip", "install", "--requirement", requirements)
            installed.write_text(requirements.read_text())
        return [str(python), str(script)]

    return install


def node_program(script):
    """A script, with the packages in the `package-lock.json` beside it."""

    @cache
    def install():
        # Node looks for packages beside the script, so it runs from a copy.
        home = CACHE / "node" / script.parent.relative_to(ROOT)
        lock, installed = script.with_name("package-lock.json"), home / "installed.json"
        shutil.copytree(script.parent, home, dirs_exist_ok=True)
        if not installed.exists() or installed.read_text() != lock.read_text():
            set_up("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", home)
            installed.write_text(lock.read_text())
        return ["node", str(home / script.name)]

    return install


def conda_program(name, version):
    """The program in conda-forge's package of the same name."""

    @cache
    def install():
        home = CACHE / "conda" / f"{name}-{version}"
        if not (home / "bin" / name).exists():
            options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
            set_up("micromamba", "create", *options, "--prefix", home, f"{name}={version}")
        return [str(home / "bin" / name)]

    return install
