"""Finds and imports the function or app that an entrypoint names."""

from __future__ import annotations

import codecs
import importlib
import importlib.util
import itertools
import os
import sys
import types
from collections.abc import Iterator

from .failure import UsageError
from .libraries import INSTALLED
from .shapes import Target

MAX_LISTED = 30
FOR_CHILDREN = os.path.join(os.path.dirname(__file__), "for_children")

APP_NAMES = ("app", "application", "create_app", "make_app")
LAMBDA_NAMES = ("lambda_handler", "handler")
DEFAULT_NAMES = {
    "": ("main", *APP_NAMES, *LAMBDA_NAMES),
    "function": ("main",),
    "app": APP_NAMES,
    "lambda": (*LAMBDA_NAMES, "main"),
    "lambda-v1": (*LAMBDA_NAMES, "main"),
}
DEFAULT_MODULES = ("main", "app", "application", "wsgi", "asgi", "lambda_function", "handler", "app/main")


def load(path: str, folders: list[str], entrypoint: str, kind: str) -> tuple[Target, str]:
    """Return what MODULE.NAME or MODULE:NAME names, and its kind, which the name can settle if it was not given."""
    module_name, separator, name = entrypoint.replace("/", ".").rpartition(":" if ":" in entrypoint else ".")
    if folders and not module_name and (script := unimportable_script(folders[0])):
        module = run_source(os.path.join(folders[0], script), "user")
    elif folders:
        module_name = module_name.removesuffix(".py") if separator == ":" else module_name
        module = import_from(folders, module_name, like_an_app=separator == ":" or kind not in ("", "function"))
    else:
        module = run_source(path, os.path.basename(path).partition(".")[0])
    if name == "py" and not hasattr(module, name):  # The entrypoint is a file's name.
        name = ""
    # A factory and a plain function look alike, so MODULE.create_app alone does not make an app.
    may_be_factory = not name or separator == ":"
    defaults = DEFAULT_NAMES[kind]
    name = name or next((one for one in defaults if callable(getattr(module, one, None))), defaults[0])
    if not kind and (name.endswith("()") or (may_be_factory and name in APP_NAMES)):
        kind = "app"
    target: object = module
    for attribute in name.removesuffix("()").split("."):
        target = getattr(target, attribute, None)
    if not callable(target):
        raise missing_function(module, name)
    return target, kind


def import_from(folders: list[str], name: str, like_an_app: bool) -> types.ModuleType:
    name = name or default_module(folders[0])
    others = [os.path.join(folders[0], child) for child in ("src", INSTALLED)]
    for folder, suffix in itertools.product(folders + others, ("/__init__.py", ".py", ".pyc")):
        file = os.path.join(folder, *name.split(".")) + suffix
        if not os.path.isfile(file):
            continue
        if folder not in sys.path:
            sys.path.append(folder)
        if like_an_app and (top := top_of_package(file)) not in sys.path:
            # "flask run" and "fastapi dev" let a module in a subfolder import its neighbours.
            sys.path.append(top)
            if not is_imported_through(name.partition(".")[0], file, top):
                folder, name = top, os.path.relpath(file, top).removesuffix(suffix).replace("/", ".")
        if is_shadowed(name.partition(".")[0], folder):
            return run_source(file, "user")
        return importlib.import_module(name)
    found = list(itertools.islice(list_files(folders[0]), MAX_LISTED + 1))
    shown = ", ".join(found[:MAX_LISTED] + ["..."] * (len(found) > MAX_LISTED))
    raise UsageError(
        f"The entrypoint names the file {name.replace('.', '/')}.py, which is not in the package. "
        f"Files found: {shown or 'none'}\nSet --entrypoint to MODULE.FUNCTION."
    )


def top_of_package(file: str) -> str:
    """Return the nearest folder above a file that is not a regular package."""
    folder = os.path.dirname(file)
    while folder not in sys.path and os.path.isfile(os.path.join(folder, "__init__.py")):
        folder = os.path.dirname(folder)
    return folder


def is_imported_through(outer: str, file: str, top: str) -> bool:
    """Tell whether an outer folder is a namespace package, as in acme/shop/app.py, or only a folder, such as src."""
    if os.path.exists(os.path.join(top, outer)):  # In mysite/mysite/wsgi.py, the name means the inner folder.
        return False
    with open(file, "rb") as source:
        text = source.read()
    is_in_package = os.path.dirname(file) != top
    return not is_in_package or any(f"{word} {outer}.".encode() in text for word in ("from", "import"))


def unimportable_script(folder: str) -> str:
    """Return a folder's only script if no import can name it, as with a.b.py or HELLO.PY."""
    scripts = [name for name in os.listdir(folder) if name.lower().endswith(".py")]
    return scripts[0] if len(scripts) == 1 and "." in scripts[0].removesuffix(".py") else ""


def default_module(folder: str) -> str:
    names = sorted(os.listdir(folder))
    modules = [name[:-3] for name in names if name.endswith(".py")]
    if len(modules) == 1 and modules[0] not in ("__init__", "manage"):
        return modules[0]
    # A package or a compiled file that is called main comes first too.
    if "main" in names or "main.pyc" in names:
        return "main"
    usual = (*DEFAULT_MODULES, *(name + "/wsgi" for name in names), *modules[:1] * (len(modules) == 1))
    found = (module for module in usual if os.path.isfile(os.path.join(folder, module + ".py")))
    return next(found, "main").replace("/", ".")


def is_shadowed(top: str, folder: str) -> bool:
    """Tell whether importing a name, such as "email", would give another module than the user's."""
    spec = importlib.util.find_spec(top) if top != "__main__" else None
    places = [spec.origin or "", *(spec.submodule_search_locations or [])] if spec else []
    return not any(place.startswith(folder + "/") for place in places)


def run_source(file: str, name: str) -> types.ModuleType:
    """Import a file whatever it is called, without hiding another module of that name."""
    folder, filename = os.path.split(file)
    if filename != name + ".py" or name == "user" or name in sys.modules or importlib.util.find_spec(name):
        name, folder = "user", FOR_CHILDREN
        os.environ["FISSION_USER_MODULE"] = file
    # A child that multiprocessing spawns gets this path, and imports the module again by its name.
    sys.path.append(folder)
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = file
    with open(file, "rb") as source:
        code = compile(source.read(), file, "exec", dont_inherit=True)
    exec(code, vars(module))
    return module


def list_files(root: str) -> Iterator[str]:
    for folder, children, files in os.walk(root):
        children[:] = sorted(set(children) - {"__pycache__", INSTALLED})
        yield from (os.path.relpath(os.path.join(folder, file), root) for file in sorted(files))


def utf16_files(root: str) -> Iterator[str]:
    """Python refuses such a file for its null bytes, and does not always say which it is."""
    for file in list_files(root):
        if file.endswith(".py"):
            with open(os.path.join(root, file), "rb") as source:
                if source.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                    yield file


def missing_function(module: types.ModuleType, wanted: str) -> UsageError:
    file = os.path.relpath(module.__file__ or "")
    stem = os.path.splitext(file)[0].removesuffix("/__init__").replace("/", ".")
    choices = [
        f"{stem}.{name}"
        for name, value in vars(module).items()
        if (isinstance(value, types.FunctionType) and value.__module__ == module.__name__)
        or (name in APP_NAMES and callable(value))
    ]
    fix = f"Set --entrypoint to one of: {', '.join(choices)}" if choices else "Define one."
    return UsageError(f'{file} has no function "{wanted}".\n{fix}')
