"""Prints chunks that libhdf5 has filtered, and what it reads from them, as JSON."""

import base64
import ctypes
import io
import json
import sys

import h5py
import numpy as np
from h5py import h5d, h5p, h5s, h5t, h5z

random = np.random.default_rng(1)
f = h5py.File(io.BytesIO(), "w", libver="latest")


def get_filter(creation, i):
    """h5py's own get_filter stops at 16 parameters."""
    count, params = ctypes.c_size_t(256), (ctypes.c_uint * 256)()
    id = ctypes.CDLL(h5p.__file__).H5Pget_filter2(
        ctypes.c_int64(creation.id), i, None, ctypes.byref(count), params, ctypes.c_size_t(0), None, None)
    return dict(ID=id, Params=params[:count.value])


def emit(name, datatype, values, configure):
    """Stores values, which are bytes of datatype, as one chunk."""
    creation = h5p.create(h5p.DATASET_CREATE)
    creation.set_chunk(values.shape)
    configure(creation)
    path = str(len(f)).encode()
    d = h5d.create(f.id, path, datatype, h5s.create_simple(values.shape), creation)
    d.write(h5s.ALL, h5s.ALL, values, datatype)
    d.close()
    d = h5d.open(f.id, path)
    want = np.zeros_like(values)
    d.read(h5s.ALL, h5s.ALL, want, datatype)
    skipped, stored = d.read_direct_chunk((0,) * values.ndim)
    creation = d.get_create_plist()
    filters = [get_filter(creation, i) for i in range(creation.get_nfilters())]
    print(json.dumps(dict(
        Name=name, Skipped=skipped, Filters=filters,
        Stored=base64.b64encode(stored).decode(), Want=base64.b64encode(want.tobytes()).decode())))


def pick(*choices):
    return choices[random.integers(len(choices))]


def numbers(dtype):
    shape = pick((40,), (1000,), (5003,), (7, 33), (3, 700), (50, 4))
    x = np.arange(np.prod(shape))
    values = pick(
        lambda: random.integers(0, 1 << pick(1, 2, 5, 7, 13, 40), x.size),
        lambda: random.integers(-9, 9, x.size),
        lambda: x // pick(1, 50, 900),
        lambda: (random.random(x.size) < pick(0, .002, .05, .3)) * pick(1, 100, -1),
        lambda: np.sin(x / 30) * pick(1, 100, 30000),
        lambda: np.where(x < x.size // 2, 3, random.integers(-1 << 62, 1 << 62, x.size)),
    )()
    return values.astype(dtype).reshape(shape)


def any_number():
    return np.dtype(pick("<", ">") + pick("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"))


def narrow():
    t = h5t.py_create(np.dtype(pick("<", ">") + pick("i1", "u2", "i4", "u8"))).copy()
    size = pick(t.get_size(), t.get_size(), 3, 12)
    t.set_size(size)
    t.set_precision(int(random.integers(1, 8 * size + 1)))
    t.set_offset(int(random.integers(8 * size - t.get_precision() + 1)))
    return t


def record():
    parts = [pick(narrow, lambda: h5t.array_create(narrow(), (2, 3)), lambda: h5t.py_create(np.dtype("S3")))() for _ in range(2)]
    t, at = h5t.create(h5t.COMPOUND, sum(p.get_size() + 1 for p in parts)), 1
    for i, p in enumerate(parts):
        t.insert(b"%d" % i, at, p)
        at += p.get_size() + 1
    return t


def szip():
    values, mode, block = numbers(any_number()), pick(h5z.SZIP_EC_OPTION_MASK, h5z.SZIP_NN_OPTION_MASK), pick(8, 10, 16, 32)
    t = h5t.py_create(values.dtype).copy()
    if values.dtype.kind == "u" and values.itemsize > 1 and pick(0, 1):
        t.set_precision(8 * values.itemsize - pick(3, 12))
        values = (values & np.array((1 << t.get_precision()) - 1, values.dtype)).astype(values.dtype)
    emit(f"szip {values.dtype} {values.shape}", t, values, lambda p: p.set_szip(mode, block))


def scale_offset():
    values = numbers(any_number())

    def configure(p):
        if pick(0, 1):
            p.set_fill_value(values.ravel()[3:4])
        if values.dtype.kind == "f":
            p.set_scaleoffset(h5z.SO_FLOAT_DSCALE, pick(0, 1, 3, 7, 12))
        else:
            p.set_scaleoffset(h5z.SO_INT, pick(0, 0, 0, 5, 8 * values.itemsize))
        if pick(0, 0, 1):
            p.set_shuffle()
            p.set_deflate(1)

    emit(f"scale-offset {values.dtype}", h5t.py_create(values.dtype), values, configure)


def nbit():
    t = pick(narrow, record, lambda: h5t.array_create(pick(narrow, record)(), (2,)))()
    values = np.frombuffer(random.bytes(37 * t.get_size()), f"V{t.get_size()}").copy()
    emit("n-bit", t, values, lambda p: p.set_filter(h5z.FILTER_NBIT))


for _ in range(int(sys.argv[1])):
    szip()
    scale_offset()
    nbit()
