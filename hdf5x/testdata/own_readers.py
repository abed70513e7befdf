"""Reads files and their copies with the programs that they belong to, and prints each difference.

Given one folder, it makes samples there. Otherwise the arguments are pairs: an original and its copy.
"""

import os
import re
import subprocess
import sys
import warnings

warnings.simplefilter("ignore")

import anndata
import netCDF4
import numpy as np
import pandas as pd
import pynwb

np.set_printoptions(threshold=sys.maxsize)


def make(folder):
    frame = pd.DataFrame({"n": [1, 2], "text": ["a", "é"], "kind": pd.Categorical(["x", "y"])}, pd.date_range("2020", periods=2))
    frame.to_hdf(folder + "/table.pandas", key="frame", format="table", data_columns=True, complib="blosc", complevel=3)
    frame.drop(columns="kind").to_hdf(folder + "/fixed.pandas", key="frame")
    anndata.AnnData(np.eye(2), uns={"note": "text"}).write_h5ad(folder + "/sample.h5ad")
    with netCDF4.Dataset(folder + "/sample.nc", "w") as f:
        f.createDimension("t")
        f.createVariable("z", str, "t")[0] = "text"
        f.createVariable("a", "f4", "t", zlib=True)[:] = [1, 2]


def read_netcdf(path):
    def group(g):
        variables = [(n, v.dimensions, repr(v.__dict__), repr(v[...])) for n, v in g.variables.items()]
        return repr(g.__dict__), repr(g.dimensions), variables, [(n, group(child)) for n, child in g.groups.items()]

    with netCDF4.Dataset(path) as f:
        return group(f)


def read_pandas(path):
    frame = pd.read_hdf(path)
    return frame.to_csv(), repr(frame.dtypes)


def read_anndata(path):
    a = anndata.read_h5ad(path)
    return repr(a), a.X is not None and a.to_df().to_csv(), a.obs.to_csv(), a.var.to_csv(), repr(a.uns)


def read_nwb(path):
    with pynwb.NWBHDF5IO(path, "r") as io:
        return sorted(re.sub(r"0x[0-9a-f]+", "", repr(o)) for o in io.read().all_children())


def read_matlab(path):
    return subprocess.run([os.path.dirname(sys.executable) + "/matdump", "-d", path], check=True, capture_output=True).stdout


READERS = {".nc": read_netcdf, ".pandas": read_pandas, ".h5ad": read_anndata, ".nwb": read_nwb, ".mat": read_matlab}

if len(sys.argv) == 2:
    make(sys.argv[1])
for original, copy in zip(sys.argv[1::2], sys.argv[2::2]):
    read = READERS[os.path.splitext(original)[1]]
    try:
        want = read(original)
    except Exception as e:
        print("unreadable", original, repr(e)[:200])
        continue
    got = read(copy)
    print("same" if got == want else f"different: got {got!r:.500}, want {want!r:.500}", copy)
