import hashlib
import os
import subprocess
import sys
import time

from flask import request

MODE = os.environ.get("MODE")
running, counts = [], []


def events(file, fail=""):
    yield "first\n"
    while not os.path.exists(file):
        time.sleep(0.01)
    if fail:
        raise ValueError("in mid-stream")
    yield "second\n"


def overlap():
    running.append(1)
    counts.append(len(running))
    time.sleep(0.05)
    running.pop()
    return str(max(counts))


def throw(size):
    raise ValueError("é" * int(size) + " a+b is wrong")


def leave():
    print("last words")
    sys.exit(3)


def spin():
    print("spinning")
    sum(range(10**15))


def flood(lines, size):
    for _ in range(int(lines)):
        print("x" * int(size))
    return "done"


ACTIONS = {
    "mode": lambda: MODE,
    "variable": lambda name: os.environ.get(name, "unset"),
    "read": lambda dir, file: open(os.environ[dir] + file).read(),
    "digest": lambda: hashlib.sha256(request.get_data()).hexdigest(),
    "events": events,
    "overlap": overlap,
    "throw": throw,
    "exit": leave,
    "child": lambda: str(subprocess.Popen(["sh", "-c", 'trap "" TERM; exec sleep 600']).pid),
    "spin": spin,
    "flood": flood,
}


def main():
    return ACTIONS[request.path[1:]](**request.args)
