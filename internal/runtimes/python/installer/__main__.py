"""Installs a project's dependencies. A build runs this with one argument: the JSON of a job."""

import json
import sys

from fission_installer import install
from fission_installer.project import BuildError

try:
    install.run(json.loads(sys.argv[1]))
except BuildError as error:
    sys.exit(f"Error: {error}")
