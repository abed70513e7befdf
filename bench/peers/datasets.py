"""Each function takes its type, shape and storage from the dataset "data" of the file "input"."""

import os

import h5py
import numpy as np

ABOUT = f"h5py {h5py.__version__}"


def load():
    with h5py.File("input", "r") as f:
        d = f["data"]
        storage = {name: getattr(d, name) for name in ("dtype", "chunks", "compression", "compression_opts", "shuffle", "fletcher32")}
        return d[...], storage


def new_files(b):
    for _ in b.loop():
        with h5py.File("out.h5", "x") as f:
            yield f
        b.pause()
        os.remove("out.h5")
        b.resume()


def write_all(b):
    values, storage = load()
    for f in new_files(b):
        f.create_dataset("data", data=values, **storage)


def read_all(b):
    with h5py.File("input", "r") as f:
        d = f["data"]
        values = np.empty(d.shape, d.dtype)
        for _ in b.loop():
            d.read_direct(values)


def read_doubles(b):
    with h5py.File("input", "r") as f:
        d = f["data"]
        values, doubles = np.empty(d.shape, d.dtype), np.empty(d.shape, "f8")
        for _ in b.loop():
            d.read_direct(values)
            doubles[...] = values  # NumPy converts far faster than libhdf5


def read_blocks(b, count):
    with h5py.File("input", "r") as f:
        d = f["data"]
        for _ in b.loop():
            block = np.empty(count, d.dtype)
            for at in range(0, len(d), count):
                d.read_direct(block, np.s_[at : at + count])


def write_small(b, count):
    values, names = np.ones(100, "f4"), [f"d{i}" for i in range(count)]
    for f in new_files(b):
        for name in names:
            f[name] = values


def read_small(b, count):
    names = [f"d{i}" for i in range(count)]
    with h5py.File("input", "r") as f:
        for _ in b.loop():
            for name in names:
                f[name][...]


def aligned(dtype):
    return np.dtype([(name, dtype[name]) for name in dtype.names], align=True)


def write_like_go(b):
    """Starts from str, or from structs with C's padding, where write_all has the file's own bytes."""
    values, storage = load()
    fixed = values.dtype.kind == "S"
    if values.dtype.names:
        values = values.astype(aligned(values.dtype))
    else:
        values = np.array([v.decode() for v in values], object)
    for f in new_files(b):
        f.create_dataset("data", data=values.astype(storage["dtype"]) if fixed else values, **storage)


def read_like_go(b):
    with h5py.File("input", "r") as f:
        d = f["data"]
        view = d.astype(aligned(d.dtype)) if d.dtype.names else d.asstr()
        for _ in b.loop():
            view[...]


def windows(b, verb, rows, columns, stride, step):
    writing = verb == "write"
    with h5py.File("input", "r+" if writing else "r") as f:
        d = f["data"]
        window = np.zeros((rows, columns), d.dtype)
        height, width = (rows - 1) * stride + 1, (columns - 1) * stride + 1
        down, across = d.shape[0] - height + 1, d.shape[1] - width + 1
        at = 0
        for _ in b.loop():
            y, x = at % down, at % across
            if writing:
                d[y : y + height : stride, x : x + width : stride] = window
            else:
                d[y : y + height : stride, x : x + width : stride]
            at += step


def append_batches(b, batch):
    values, storage = load()
    columns = values.shape[1]
    for f in new_files(b):
        d = f.create_dataset("data", (0, columns), maxshape=(None, columns), **storage)
        for at in range(0, len(values), batch):
            d.resize(at + batch, axis=0)
            d[at:] = values[at : at + batch]
