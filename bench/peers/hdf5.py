import os

import h5py
import numpy as np

ABOUT = f"h5py {h5py.__version__}"

# The format of 1.8, as hdf5x writes. The default is far slower with many attributes.
FORMAT = ("v108", "latest")

VALUES = {
    "scalar": np.float64(1.5),
    "string": "a unit of measure",
    "array100": np.zeros(100),
    "array1000": np.zeros(1000),
    "struct": np.array((1, 2, (3, 4, 5)), [("ID", "i4"), ("Value", "f8"), ("At", "f4", 3)]),
}


def set_attrs(b, kind, per_group, _groups):
    value, names = VALUES[kind], [f"a{i}" for i in range(per_group)]
    with h5py.File("out.h5", "w", libver=FORMAT) as f:
        for i, _ in enumerate(b.loop()):
            if i % per_group == 0:
                attrs = f.create_group(f"g{i // per_group}").attrs
            attrs[names[i % per_group]] = value


def read_attrs(b, _kind, per_group, groups):
    names = [f"a{i}" for i in range(per_group)]
    with h5py.File("input") as f:
        for i, _ in enumerate(b.loop()):
            if i % per_group == 0:
                attrs = f[f"g{i // per_group % groups}"].attrs
            attrs[names[i % per_group]]


def open_file(b):
    for _ in b.loop():
        h5py.File("input").close()


def create_file(b):
    for _ in b.loop():
        with h5py.File("out.h5", "x", libver=FORMAT) as f:
            f.attrs["a"] = 1.5
        os.remove("out.h5")


def list_groups(b, count):
    with h5py.File("input") as f:
        for _ in b.loop():
            assert len(list(f)) == count


def list_attrs(b, count):
    with h5py.File("input") as f:
        for _ in b.loop():
            assert len(list(f.attrs)) == count


def walk(b, count):
    with h5py.File("input") as f:
        for _ in b.loop():
            names = []
            f.visititems(lambda name, _object: names.append(name))
            assert len(names) == count
