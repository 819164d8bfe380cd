"""The folder that dependencies are installed in. It must work wherever the package is unpacked."""

from __future__ import annotations

import compileall
import importlib.metadata
import os
import py_compile
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .project import BuildError, canonical

# Python reads .pth files only in its own site folders, so a process that has just PYTHONPATH needs this.
SITECUSTOMIZE = "import os, site\n\nsite.addsitedir(os.path.dirname(__file__))\n"


class Target:
    def __init__(self, folder: Path, project: Path) -> None:
        self.folder = folder
        self._project = project
        folder.mkdir()

    def pip(self, arguments: list[str], requirements: str = "") -> None:
        """Run pip install, with the text of a requirements file. What is installed already stays."""
        with tempfile.TemporaryDirectory() as scratch:
            listing, staged = Path(scratch, "dependencies.txt"), Path(scratch, "staged")
            listing.write_text(requirements, "utf-8")
            print("$ pip install", shlex.join(arguments), flush=True)
            command = [sys.executable, "-m", "pip", "install", *arguments, "--no-compile", "--no-warn-conflicts"]
            command += ["--target", str(staged), "--src", str(self.folder / ".checkouts")]
            command += ["-r", str(listing)] if requirements else []
            if code := subprocess.run(command, cwd=self._project).returncode:
                raise BuildError(f"pip exited with code {code}.")
            # pip itself does not merge into a target, as the parts of a namespace package need.
            if staged.is_dir():
                shutil.copytree(staged, self.folder, copy_function=move_if_absent, dirs_exist_ok=True)

    def adopt(self, venv: Path) -> None:
        """Move a virtualenv's packages and programs here, as pip would have placed them."""
        for packages in venv.glob("lib/*/site-packages"):
            shutil.copytree(packages, self.folder, copy_function=move_if_absent, dirs_exist_ok=True)
        for program in (venv / "bin").iterdir():
            if program.is_file() and not program.is_symlink() and not program.name.lower().startswith("activate"):
                # A long path makes a first line of "#!/bin/sh", with the interpreter on the second.
                start = rb"\A(#!.*(?:\n'''exec' .*)??)" + re.escape(bytes(venv)) + rb"/bin/python[\d.]*"
                content = re.sub(start, lambda found: found[1] + os.fsencode(sys.executable), program.read_bytes())
                program.write_bytes(content)
                (self.folder / "bin").mkdir(exist_ok=True)
                move_if_absent(str(program), str(self.folder / "bin" / program.name))

    def versions(self) -> dict[str, str]:
        installed = importlib.metadata.distributions(path=[str(self.folder)])
        return {canonical(one.metadata["Name"]): one.version for one in installed}

    def finish(self, root: Path) -> None:
        self._make_paths_relative(root)
        add_file(self.folder / "sitecustomize.py", SITECUSTOMIZE, 0o644)
        add_file(self.folder / "bin" / "python", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n', 0o755)
        # Installed files never change, so an import need not compare the bytecode with its source.
        unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
        compileall.compile_dir(self.folder, quiet=2, force=True, invalidation_mode=unchecked)

    def _make_paths_relative(self, root: Path) -> None:
        """An editable package leaves the path of the build's folder in a .pth file or in an import hook."""
        up = os.path.relpath(root, self.folder)
        for file in self.folder.glob("*.pth"):
            replace_in(file, rf"(?m)^{re.escape(str(root))}", up)
        for file in self.folder.glob("_*.py"):
            start = rf"__import__('os').path.abspath(__file__ + '/../{up}') + \1"
            replace_in(file, rf"""(["']){re.escape(str(root))}""", start)


def move_if_absent(source: str, destination: str) -> None:
    if not os.path.lexists(destination):
        shutil.move(source, destination)


def add_file(file: Path, text: str, mode: int) -> None:
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        file.write_text(text, "utf-8")
        file.chmod(mode)


def replace_in(file: Path, pattern: str, replacement: str) -> None:
    file.write_bytes(re.sub(pattern.encode(), replacement.encode(), file.read_bytes()))
