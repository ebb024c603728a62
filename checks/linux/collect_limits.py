"""Shared memory and the soft resource limits that a job started from here inherits. -1 is unlimited."""

import os
import resource

from conformance.probe import Collected, Host, Request, absent, from_os_error, known


def collect(host: Host, request: Request) -> Collected:
    if not host.live:
        for name in ("shm", "memlock", "nofile"):
            yield name, absent("the target", "limits need a live target")
        return
    yield "memlock", known(_soft_limit(resource.RLIMIT_MEMLOCK), "ulimit -l")
    yield "nofile", known(_soft_limit(resource.RLIMIT_NOFILE), "ulimit -n")
    try:
        shm = os.statvfs("/dev/shm")
    except FileNotFoundError:
        yield "shm", known(0, "/dev/shm")
    except OSError as error:
        yield "shm", from_os_error(error, "/dev/shm")
    else:
        yield "shm", known(shm.f_blocks * shm.f_frsize or -1, "/dev/shm")  # a tmpfs with no limit has no blocks


def _soft_limit(kind: int) -> int:
    limit = resource.getrlimit(kind)[0]
    return -1 if limit == resource.RLIM_INFINITY else limit  # which is a large number from Python 3.15
