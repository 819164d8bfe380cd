"""Lets a child process, such as one of multiprocessing, import a function's file that no import can name."""

import os

__file__ = os.environ["FISSION_USER_MODULE"]
with open(__file__, "rb") as _source:
    exec(compile(_source.read(), __file__, "exec", dont_inherit=True))
