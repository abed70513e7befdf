"""Writes virtual datasets with random mappings into the working folder."""

import os
import random

import h5py
import numpy as np
from h5py import h5d, h5p, h5s, h5t

random.seed(int(os.environ.get("SAFEHANDLE_SEED", 1)))
pick = random.randint
UNLIMITED = h5s.UNLIMITED


def source(f, shape):
    """Adds a dataset whose values are in no other, and returns its name."""
    name = f"s{len(f)}"
    values = (1000 * len(f) + np.arange(np.prod(shape))).reshape(shape)
    chunks = random.choice([None, tuple(pick(1, n) for n in shape)])
    f.create_dataset(name, data=values, dtype=random.choice(["<i8", ">i4"]), chunks=chunks, compression=chunks and "gzip")
    return name.encode()


def axis(n):
    """Returns a start, a count, a stride and a block that take n indices, and their end."""
    block = random.choice([b for b in range(1, n + 1) if n % b == 0])
    start, count, stride = pick(0, 2), n // block, block + pick(0, 2)
    return start, count, stride, block, start + (count - 1) * stride + block


def slab(shape):
    """Returns a dataspace with a random selection of the given shape."""
    start, count, stride, block, end = zip(*map(axis, shape))
    space = h5s.create_simple(tuple(n + pick(0, 2) for n in end))
    space.select_hyperslab(start, count, stride, block)
    return space


def reshaped(n):
    rows = random.choice([r for r in range(1, n + 1) if n % r == 0])
    return random.choice([(n,), (rows, n // rows), (1, rows, n // rows)])


def fixed(f, creation):
    """Gives each mapping a band of 20 rows."""
    whole = h5s.create_simple((60, 20))
    for band in range(0, 60, 20):
        shape = pick(1, 6), pick(1, 6)
        start, count, stride, block, _ = zip(*map(axis, shape))
        to = whole.copy()
        to.select_hyperslab((band + start[0], start[1]), count, stride, block)
        if pick(0, 2) == 0:
            to.select_hyperslab((band + pick(0, 9), pick(0, 9)), (1, 1), None, (pick(1, 4), pick(1, 4)), h5s.SELECT_OR)
            shape = reshaped(to.get_select_npoints())
        elif pick(0, 1):
            shape = reshaped(to.get_select_npoints())
        part = slab(shape) if pick(0, 2) else h5s.create_simple(shape)
        creation.set_virtual(to, b".", source(f, part.shape) if pick(0, 9) else b"missing", part)
    return whole


def growing(f, creation):
    """Interleaves the rows of sources that differ in length."""
    whole, ways = h5s.create_simple((0, 3), (UNLIMITED, 3)), pick(1, 3)
    for way in range(ways):
        to, part = whole.copy(), whole.copy()
        to.select_hyperslab((way, 0), (UNLIMITED, 1), (ways, 1), (1, 3))
        part.select_hyperslab((pick(0, 1), 0), (UNLIMITED, 1), (pick(1, 3), 1), (1, 3))
        creation.set_virtual(to, b".", source(f, (pick(2, 9), 3)), part)
    return whole


def numbered(f, creation):
    whole, rows = h5s.create_simple((0, 3), (UNLIMITED, 3)), pick(1, 3)
    to, prefix = whole.copy(), b"n%d-" % len(f)
    to.select_hyperslab((pick(0, 2), 0), (UNLIMITED, 1), (rows + pick(0, 2), 1), (rows, 3))
    for block in range(pick(1, 4)):
        f[prefix + b"%d" % block] = f[source(f, (rows, 3))]
    creation.set_virtual(to, b".", prefix + b"%b", h5s.create_simple((rows, 3)))
    return whole


with h5py.File("virtual.h5", "w") as f:
    for i in range(60):
        creation = h5p.create(h5p.DATASET_CREATE)
        creation.set_fill_value(np.array(-1, "<i8"))
        space = random.choice([fixed, fixed, growing, numbered])(f, creation)
        h5d.create(f.id, b"v%d" % i, h5t.STD_I64LE, space, creation)
