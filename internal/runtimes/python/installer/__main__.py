"""Installs a project's dependencies. A build runs this with the name of a step, and the JSON of a job."""

import json
import sys

from fission_installer import install
from fission_installer.project import BuildError

try:
    getattr(install, sys.argv[1])(json.loads(sys.argv[2]))
except BuildError as error:
    sys.exit(f"Error: {error}")
