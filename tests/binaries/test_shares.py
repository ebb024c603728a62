"""Reading in forks gives what reading in turn does, whatever becomes of a fork."""

import errno
import os
import signal

import pytest

from conformance.probe.native import shares
from conformance.probe.native.shares import MIN_ITEMS_EACH, in_shares

ITEMS = list(range(3 * MIN_ITEMS_EACH + 1))


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr(shares, "room_for_processes", lambda: 64)


def with_reader(item):
    return [item, os.getpid()]


def test_the_answers_keep_their_order():
    items, readers = zip(*in_shares(with_reader, ITEMS))
    assert list(items) == ITEMS and len(set(readers) - {os.getpid()}) == 3


@pytest.mark.parametrize(("cores", "items"), [(2, ITEMS), (64, ITEMS[:MIN_ITEMS_EACH]), (64, [])])
def test_few_cores_or_few_items_need_no_fork(monkeypatch, cores, items):
    monkeypatch.setattr(shares, "room_for_processes", lambda: cores)
    assert in_shares(with_reader, items) == list(map(with_reader, items))


def test_an_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_shares(lambda item: 1 / (item - 70), ITEMS)


def test_the_share_of_a_fork_that_was_killed_is_not_lost():
    caller = os.getpid()

    def work(item):
        if item == 70 and os.getpid() != caller:
            os.kill(os.getpid(), signal.SIGKILL)
        return item

    assert in_shares(work, ITEMS) == ITEMS


def test_a_limit_on_processes_loses_nothing(monkeypatch):
    def refuse():
        raise OSError(errno.EAGAIN, "Resource temporarily unavailable")

    monkeypatch.setattr(os, "fork", refuse)
    assert in_shares(with_reader, ITEMS) == list(map(with_reader, ITEMS))
