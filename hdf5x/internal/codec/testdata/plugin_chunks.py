"""Trades chunks with hdf5plugin, as JSON.

"write N" prints N that its filters have stored. "read" takes such records, with
other stored bytes, and prints what the filters make of each.
"""

import base64
import io
import json
import sys

import h5py
import hdf5plugin
import numpy as np

random = np.random.default_rng(1)
f = h5py.File(io.BytesIO(), "w")


def pick(*choices):
    return choices[random.integers(len(choices))]


def text(data):
    return base64.b64encode(data).decode()


def values():
    size = pick(1, 2, 2, 4, 4, 8, 3, 24, 300)
    n = max(pick(1, 7, 100, 1000, 8192, 20001, 70000, 600001 if random.random() < .3 else 999) // size, 1)
    x = np.arange(n * size)
    return pick(
        lambda: random.integers(0, 256, x.size),
        lambda: random.poisson(pick(.01, 3), x.size) * (x % size == 0),
        lambda: x // size >> 8 * (x % size % 4),
        lambda: np.resize(random.integers(0, 256, pick(3, 500, 9000)), x.size),
        lambda: np.where(x < x.size // 2, 0, random.integers(0, 256, x.size)),
    )().astype("u1").view(f"V{size}")


FILTERS = [
    lambda: hdf5plugin.Zstd(pick(1, 3, 9)),
    lambda: hdf5plugin.LZ4(pick(0, 0, 8, 1000)),
    lambda: hdf5plugin.Bitshuffle(pick(0, 0, 8, 72), pick("none", "lz4", "zstd")),
    lambda: hdf5plugin.Blosc(pick("blosclz", "blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"), pick(0, 1, 5, 5, 7), pick(0, 1, 2)),
    lambda: hdf5plugin.Blosc(pick("blosclz", "lz4"), 9, pick(0, 1, 2)),
    lambda: hdf5plugin.BZip2(pick(1, 9)),
    lambda: dict(compression=32000, compression_opts=()),
]


def create(size, count, id, options):
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_filter(id, h5py.h5z.FLAG_OPTIONAL, tuple(options))
    return f.create_dataset(None, (count,), f"V{size}", chunks=(count,), dcpl=creation, rdcc_nbytes=1)


if sys.argv[1] == "write":
    for i in range(int(sys.argv[2])):
        v, filter = values(), FILTERS[i % len(FILTERS)]()
        d = create(v.itemsize, v.size, filter["compression"], filter["compression_opts"])
        d[...] = v
        skipped, stored = d.id.read_direct_chunk((0,))
        id, _, params, _ = d.id.get_create_plist().get_filter(0)
        print(json.dumps(dict(
            Size=v.itemsize, Options=filter["compression_opts"], Filters=[dict(ID=id, Params=params)],
            Skipped=skipped, Stored=text(stored), Want=text(v.tobytes()))))
else:
    for record in json.load(open(sys.argv[2])):
        d = create(record["Size"], len(base64.b64decode(record["Want"])) // record["Size"], record["Filters"][0]["ID"], record["Options"])
        d.id.write_direct_chunk((0,), base64.b64decode(record["Stored"]))
        print(json.dumps(text(d[...].tobytes())))
