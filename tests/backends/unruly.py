"""A backend that returns its inputs, unless the graph's name tells it to misbehave."""

import collections
import ctypes
import faulthandler
import os
import re
import sys
import time

import numpy as np


def flood():
    for _ in range(100):
        print("DTCK" * 20_000)
        os.write(1, b"\xff" * 50_000)
        os.write(2, b"\xfe" * 50_000)
    sys.stdin.read()


def eat():
    kept = []
    for _ in range(40):  # bounded, in case the limit does not work
        kept.append(np.ones(2**25, np.uint8))
    time.sleep(20)


def throw(error):
    raise error


DEEDS = {
    "crash": faulthandler._sigsegv,
    "quit": lambda: os._exit(7),
    "exit": lambda: sys.exit("goodbye"),
    "hang": lambda: re.match("(a+)+$", "a" * 36 + "b"),  # native code that holds the GIL
    "flood": flood,
    "eat": eat,
    "chat": lambda: print("chatter"),
    "dawdle": lambda: time.sleep(0.6),
    "refuse": lambda: throw(NotImplementedError("not today")),
    "fail": lambda: throw(KeyError("\ud800" + "x" * 100_000)),
}
ANSWERS = {
    "tuple": lambda x: (x,),
    "namedtuple": lambda x: collections.namedtuple("Outputs", "y")(x),
    "dict": lambda x: {"other": 1, "y": x},
    "bare": lambda x: x,
    "bigendian": lambda x: [x.astype(">f4")],
    "strided": lambda x: [np.repeat(x, 2)[::2]],
    "scalar": lambda x: [np.float64(x[0])],
    "pid": lambda x: [np.int64(os.getpid())],
    "none": lambda x: None,
    "toomany": lambda x: [x, x],
    "wrongkey": lambda x: {"z": x},
    "numbers": lambda x: [[1.0, 2.0]],
    "objects": lambda x: [np.array([ctypes, os], dtype=object)],
    "dates": lambda x: [np.zeros(2, "datetime64[s]")],
}


class Prepared:
    def __init__(self, name):
        self.name = name
        self.misbehave("load")

    def misbehave(self, phase):
        deed, _, when = self.name.partition("_")
        if when == phase:
            DEEDS[deed]()

    def run(self, inputs):
        self.misbehave("run")
        return ANSWERS[self.name](inputs[0]) if self.name in ANSWERS else inputs

    def __del__(self):
        self.misbehave("release")


def prepare(model, device):
    return Prepared(model.graph.name)
