"""Writes structures that chance would seldom make, to the folder that is named.

With "small" after that, it leaves out the large ones.
"""

import ctypes
import os
import sys

import h5py
import numpy as np
from h5py import h5d, h5f, h5p, h5s, h5t

os.chdir(sys.argv[1])
random = np.random.default_rng(1)

# With addresses this short, a link fits in its own id.
for sizes in (2, 4), (16, 8):
    creation = h5p.create(h5p.FILE_CREATE)
    creation.set_sizes(*sizes)
    access = h5p.create(h5p.FILE_ACCESS)
    access.set_libver_bounds(h5f.LIBVER_V18, h5f.LIBVER_LATEST)
    with h5py.File(h5f.create(b"addresses-%d.h5" % sizes[0], h5f.ACC_TRUNC, creation, access)) as f:
        for i, name in enumerate("abcdefghijkl"):
            f.create_dataset(name, data=[i, 1, 2], chunks=(2,)).attrs["text"] = name

with h5py.File("virtual.h5", "w", libver="latest") as f:
    for i in range(3):
        f.create_dataset(f"part {i}", data=np.arange(4) + 10 * i, maxshape=(None,))

    def selection(shape, *slab):
        space = h5s.create_simple(shape, (h5s.UNLIMITED,))
        space.select_hyperslab(*[(n,) for n in slab])
        return space

    numbered = h5p.create(h5p.DATASET_CREATE)
    numbered.set_virtual(selection((0,), 1, h5s.UNLIMITED, 5, 4), b".", b"part %b", h5s.create_simple((4,)))
    growing = h5p.create(h5p.DATASET_CREATE)
    for i in range(3):  # HDF5 2 stores each of these long names once
        source = b"./" * 9 + b"virtual.h5", b"./" * 9 + b"part %d" % (i // 2)
        growing.set_virtual(selection((0,), i, h5s.UNLIMITED, 3, 1), *source, selection((4,), 0, 1, 1, h5s.UNLIMITED))
    for name, creation in (b"numbered", numbered), (b"growing", growing):
        h5d.create(f.id, name, h5t.STD_I64LE, h5s.create_simple((0,), (h5s.UNLIMITED,)), creation)

access = h5p.create(h5p.FILE_ACCESS)
access.set_libver_bounds(h5f.LIBVER_LATEST, h5f.LIBVER_LATEST)
saves_image = (ctypes.c_int * 3)(1, 1, -1)  # its version, two flags, and no ageing
assert ctypes.CDLL(h5p.__file__).H5Pset_mdc_image_config(ctypes.c_int64(access.id), saves_image) >= 0
with h5py.File(h5f.create(b"cache-image.h5", h5f.ACC_TRUNC, fapl=access)) as f:
    for i in range(10):
        f.create_dataset(f"group/{i}", data=[i, 1, 2], chunks=(2,)).attrs["text"] = str(i)
assert b"MDCI" in open("cache-image.h5", "rb").read()

with h5py.File("raw.h5", "w") as f:
    f.create_dataset("d", (8,), "u1", external=[(os.path.abspath("first.raw"), 3, 5), (os.path.abspath("rest.raw"), 0, h5f.UNLIMITED)])[...] = range(8)

if h5py.version.hdf5_version_tuple >= (2,):
    with h5py.File("complex.h5", "w", libver="latest") as f:
        values = np.array([1 + 2j, -0.5j])
        h5d.create(f.id, b"native", h5t.COMPLEX_IEEE_F32BE, h5s.create_simple((2,))).write(h5s.ALL, h5s.ALL, values, h5t.NATIVE_DOUBLE_COMPLEX)

if "small" in sys.argv[2:]:
    sys.exit()

with h5py.File("indexes.h5", "w", libver="latest") as f:
    for name, shape, most, written in [
        ("paged fixed array", (70, 90), (80, 100), 4),
        ("paged extensible array", (9, 7), (3000, None), 30),  # its chunks are numbered 3,000 apart
        ("extensible array with secondary pages", (2, 300), (3000, None), 100),
        ("extensible array in the middle", (3, 40, 2), (5, None, 3), 100),
        ("deep B-tree", (90, 90), (None, None), 0),
    ]:
        for filters in {}, dict(fletcher32=True):
            d = f.create_dataset(f"{name} {len(filters)}", shape, "u2", maxshape=most, chunks=(1,) * len(shape), fillvalue=7, **filters)
            for _ in range(written):
                d[tuple(random.integers(n) for n in shape)] = random.integers(60000)
            if not written:
                d[...] = random.integers(60000, size=shape)

# The heap outgrows its direct blocks, and then has indirect ones inside each other.
with h5py.File("heap.h5", "w", libver="latest") as f:
    for i in range(700):
        f[f"{i:02000}"] = h5py.SoftLink("/absent")
