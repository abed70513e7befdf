"""h5py with a filter of hdf5plugin, which a Python expression chooses. The file "input" has the data."""

import os

import h5py
import hdf5plugin
import numpy as np

ABOUT = f"hdf5plugin {hdf5plugin.version} in h5py {h5py.__version__}"


def load(choice):
    with h5py.File("input", "r") as f:
        return dict(data=f["data"][...], chunks=f["data"].chunks, **eval(choice, vars(hdf5plugin)))


def write(b, choice):
    arguments = load(choice)
    for _ in b.loop():
        with h5py.File("out.h5", "x") as f:
            f.create_dataset("data", **arguments)
        b.pause()
        os.remove("out.h5")
        b.resume()


def read(b):
    with h5py.File("input", "r", rdcc_nbytes=0) as f:  # HDF5 2 would keep 8 MiB of decoded chunks
        d = f["data"]
        values = np.empty(d.shape, d.dtype)
        for _ in b.loop():
            d.read_direct(values)
