"""Forks instances from one warm interpreter, which takes a hundredth of the time to start one."""

from __future__ import annotations

import contextlib
import gc
import json
import os
import select
import signal
import socket
import sys

from . import landlock, warm

CONTROL_FD, LIFELINE_FD = 3, 4
# A child gets this many descriptors. After them may come the ruleset that confines it, and a lock that it leaves open.
CHANNELS = 4
# Work that only apps gain from waits for this much quiet, so that it delays no function.
IDLE_SECONDS = 0.3


def serve(control: socket.socket) -> tuple[int, int, int, str]:
    """Fork on request. This returns only in a child, with the arguments of instance.run."""
    # A garbage collection would write to every object, and so copy the pages that children share.
    gc.freeze()
    wakeup_reader, wakeup_writer = socket.socketpair()
    wakeup_writer.setblocking(False)
    signal.set_wakeup_fd(wakeup_writer.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    watched = [wakeup_reader, control]
    children: set[int] = set()
    is_ready_for_apps = False
    while control in watched or children:
        readable = select.select(watched, [], [], None if is_ready_for_apps else IDLE_SECONDS)[0]
        if not readable:
            is_ready_for_apps = warm.import_for_apps(lambda: bool(select.select(watched, [], [], 0)[0]))
            gc.freeze()
            continue
        if wakeup_reader in readable:
            wakeup_reader.recv(4096)
            reap(control, children)
            continue
        line, descriptors, _, _ = socket.recv_fds(control, 4096, CHANNELS + 2)
        if not line:
            watched.remove(control)
            continue
        order = json.loads(line)
        enforce = landlock.enforcer() if order["confined"] else None
        if order["confined"] and not enforce:
            report(control, unable=True)
            close(descriptors)
        elif fork(control, children, descriptors):
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.set_wakeup_fd(-1)
            for inherited in (control, wakeup_reader, wakeup_writer):
                inherited.close()
            channels = become_instance(*descriptors[:CHANNELS])
            if enforce:  # A process has only one thread after a fork, so this covers all of it.
                enforce(descriptors[CHANNELS])
            return (*channels, order["address"])
    sys.exit()


def fork(control: socket.socket, children: set[int], descriptors: list[int]) -> bool:
    """Return whether this is the child."""
    try:
        pid = os.fork()
    except OSError as error:
        report(control, error=f"cannot fork: {error}")
    else:
        # Parent and child both do this, so that the group exists before either continues.
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        if pid == 0:
            return True
        children.add(pid)
        report(control, forked=pid)
    close(descriptors)
    return False


def close(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def become_instance(log: int, listener: int, control: int, lifeline: int) -> tuple[int, int, int]:
    os.dup2(log, sys.stdout.fileno())
    os.dup2(log, sys.stderr.fileno())
    os.close(log)
    os.close(LIFELINE_FD)
    return listener, control, lifeline


def reap(control: socket.socket, children: set[int]) -> None:
    while children:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return
        children.discard(pid)
        report(control, exited=pid, status=status)


def report(control: socket.socket, **fields: object) -> None:
    control.sendall(json.dumps(fields).encode() + b"\n")
