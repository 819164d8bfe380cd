"""Makes wheels of the installed Flask and what it needs, in the folder named first, so that pip needs no network."""

import re
import sys
import zipfile
from importlib import metadata

wanted, done = ["flask"], set()
while wanted:
    package = metadata.distribution(wanted.pop())
    name = package.name.lower().replace("-", "_")
    if name in done:
        continue
    done.add(name)
    wanted += [re.match(r"[\w-]+", need)[0] for need in package.requires or [] if ";" not in need]
    info = f"{name}-{package.version}.dist-info"
    path = f"{sys.argv[1]}/{name}-{package.version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for file in package.files:
            if file.suffix == ".py":
                wheel.write(file.locate(), str(file))
        wheel.writestr(f"{info}/METADATA", package.read_text("METADATA"))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
