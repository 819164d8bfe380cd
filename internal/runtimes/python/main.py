"""The Python runtime: a process that serves one function, or one that forks such processes."""

import sys

if sys.version_info < (3, 9):  # noqa: UP036 - older versions must get this message
    sys.exit("This Python is too old; functions need Python 3.9 or later.")

import os
import socket

# PYTHONSAFEPATH leaves this folder off the path.
FOLDER = os.path.dirname(__file__)
sys.path.insert(0, FOLDER)

from fission_runtime import forker, instance, warm  # noqa: E402

# A function's "main" must not find this file.
sys.path[:] = [entry for entry in sys.path if entry != FOLDER]

LISTENER_FD, CONTROL_FD, LIFELINE_FD = 3, 4, 5

if __name__ == "__main__":
    argument = sys.argv.pop() if len(sys.argv) > 1 else ""
    instance.prepare()
    if argument == "fork":
        warm.interpreter()
        instance.run(*forker.serve(socket.socket(fileno=forker.CONTROL_FD)))
    elif argument == "template":
        from fission_runtime import template

        control = socket.socket(fileno=forker.CONTROL_FD)
        preloaded = template.prepare(control)
        instance.run(*forker.serve(control), preloaded)
    else:
        instance.run(LISTENER_FD, CONTROL_FD, LIFELINE_FD, argument)
