"""Callbacks in many styles. Each function adds some to a tissue, and may return a report."""

import collections
import dataclasses
import functools
import queue

import numpy as np
import scipy.stats

import tissue as ts

LOG = []
LEVEL = 0.0


def dose(tissue, level):
    tissue.select().set(notch=level % 1)


def finished(tissue):
    seen = []
    tissue.events.at(0.2, lambda t: seen.append(t.time))
    tissue.events.every(0.5, lambda _: None)
    return lambda: seen


class Base:
    def count(self):
        LOG.append(1)
        return len(LOG)


class Heir(Base):
    def __call__(self, tissue):
        dose(tissue, self.count() / 7)


class Wrapped:
    @staticmethod
    def count():
        LOG.append(1)

    @property
    def level(self):
        global LEVEL
        LEVEL += 0.13
        return LEVEL

    def __call__(self, tissue):
        self.count()
        dose(tissue, self.level)


def inherited(tissue):
    LOG.clear()
    tissue.events.every(0.3, Heir())


def descriptors(tissue):
    global LEVEL
    LOG.clear()
    LEVEL = 0.0
    tissue.events.every(0.3, Wrapped())
    return lambda: len(LOG)


def logged(method):
    def wrapper(self, tissue):
        self.append(tissue.time)
        method(self, tissue)

    return wrapper


class History(list):
    total = 0.0

    @logged
    def treat(self, tissue):
        self.total += 0.13
        dose(tissue, self.total + len(self) / 7)


def list_with_attributes(tissue):
    tissue.events.every(0.3, History().treat)


def views(tissue):
    def treat(tissue):
        table = tissue.memory.setdefault("table", np.zeros((2, 3)))
        column = tissue.memory.setdefault("column", table[:, 1])
        column += 0.13
        dose(tissue, table.sum())

    tissue.events.every(0.3, treat)


def spawning(tissue):
    tissue.events.every(0.3, lambda t: dose(t, t.random.spawn(1)[0].random()))


Visit = collections.namedtuple("Visit", "time level")


@dataclasses.dataclass(frozen=True, slots=True)
class Key:
    number: int


def records(tissue):
    visits = collections.defaultdict(list)

    def treat(tissue, scale):
        visits[Key(len(visits) % 3)].append(Visit(tissue.time, np.float32(tissue.time)))
        dose(tissue, scale * sum(x.level for each in visits.values() for x in each))

    tissue.events.every(0.3, functools.partial(treat, scale=0.7))


def lineages(tissue):
    def keep(tissue):
        kept = tissue.memory.setdefault("kept", collections.OrderedDict())
        kept[tissue.time] = tissue.lineage
        dose(tissue, sum(map(len, kept.values())) / 7)

    tissue.events.every(0.3, keep)


def rule_that_reads(tissue):
    rate = 1.0

    @ts.rule(genes=["notch"])
    def relax(x, s, p):
        return rate - x.notch

    def treat(_):
        nonlocal rate
        rate = 2.0

    tissue.select(nodes=[0]).set_regulator(relax)
    tissue.events.at(0.9, treat)


def own_distribution(tissue):
    law = scipy.stats.uniform()
    law.random_state = 1
    tissue.events.every(0.3, lambda t: dose(t, law.rvs()))


def masked(tissue):
    levels = np.ma.array(np.arange(20.0) / 7, mask=False)

    def treat(tissue):
        levels[levels.argmax()] = np.ma.masked
        dose(tissue, levels.max())

    tissue.events.every(0.3, treat)


def cached(tissue):
    drawn = functools.cache(lambda _: tissue.random.random())
    tissue.events.every(0.3, lambda t: dose(t, drawn(0)))


def queued(tissue):
    waiting = queue.Queue()
    tissue.events.every(0.3, lambda t: (waiting.put(1), dose(t, waiting.qsize() / 7)))


def chained(tissue):
    def treat(tissue):
        for _ in range(200):
            tissue.memory["chain"] = [tissue.memory.get("chain")]

    tissue.events.every(0.3, treat)


def iterating(tissue):
    doses = iter(range(99))
    tissue.events.every(0.3, lambda t: dose(t, next(doses) / 7))
