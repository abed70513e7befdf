"""Prints what h5py reads from each file named, one JSON record a line.

corpus_test.go describes the records, and puts Go's values in the same form.
"""

import base64
import json
import math
import struct
import sys

import h5py
import numpy as np


def raw(text):
    return text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape")


def encoded(text):
    return base64.b64encode(raw(text)).decode()


def canonical(v, f):
    if isinstance(v, h5py.Empty):
        return None
    if isinstance(v, h5py.Reference):
        if not v:
            return "null reference"
        target = "reference " + raw(f[v].name or "").hex()
        if isinstance(v, h5py.RegionReference):
            return [target, canonical(np.ravel(f[v][v]), f)]
        return target
    if isinstance(v, np.ndarray):
        base = h5py.check_vlen_dtype(v.dtype)
        if isinstance(base, np.dtype) and not base.isnative and v.ndim == 1:
            # h5py labels a big-endian sequence as native without swapping it.
            # h5dump prints the values that the right label gives.
            return [canonical(e.view(base), f) for e in v]
        return [canonical(e, f) for e in v] if v.ndim else canonical(v[()], f)
    if isinstance(v, (bool, np.bool_)):
        return bool(v)
    if isinstance(v, (int, np.integer)):
        return f"int {v}"
    if isinstance(v, np.longdouble) and np.isfinite(v) and float(v) != v:
        return "ratio {:x}/{:x}".format(*v.as_integer_ratio())
    if isinstance(v, (float, np.floating)):
        return "float " + ("nan" if math.isnan(v) else struct.pack(">d", v).hex())
    if isinstance(v, (complex, np.complexfloating)):
        return {"r": canonical(v.real, f), "i": canonical(v.imag, f)}
    if isinstance(v, (str, bytes)):
        return "string " + raw(v).hex()
    if v.dtype.names is None:  # opaque
        return [f"int {b}" for b in v.tobytes()]
    if v.dtype.names == ("real", "imag") and v.dtype[0].kind == "f":  # MATLAB's complex
        return {"r": canonical(v["real"], f), "i": canonical(v["imag"], f)}
    return {name: canonical(v[name], f) for name in v.dtype.names}


def flat(dataset):
    values = dataset[...] if dataset.shape is not None else np.empty(0)
    inner = values.shape[len(dataset.shape or [0]):]  # the axes of an array type
    return values.reshape((dataset.size or 0,) + inner)


def dump(name):
    def emit(path, kind, read, **more):
        try:
            record = {"Value": read()}
        except (OSError, TypeError, ValueError, KeyError, RuntimeError) as e:
            record = {"Unreadable": str(e)}
        print(json.dumps({"File": name, "Path": encoded(path), "Kind": kind, **more, **record}))

    with h5py.File(name, "r") as f:
        seen, todo = set(), [(b"/", f["/"])]
        while todo:
            path, o = todo.pop()
            emit(path, "attributes", lambda: sorted(raw(n).hex() for n in o.attrs))
            for attr in o.attrs:
                emit(path, "attribute", lambda: canonical(o.attrs[attr], o.file), Attr=encoded(attr))
            if isinstance(o, h5py.Dataset):
                emit(path, "shape", lambda: [f"int {n}" for n in ([0] if o.shape is None else o.shape)])
                emit(path, "dataset", lambda: canonical(flat(o), o.file))
            elif isinstance(o, h5py.Group) and o not in seen:
                seen.add(o)
                emit(path, "names", lambda: sorted(raw(n).hex() for n in o))
                for child in o:
                    try:
                        todo.append((path.rstrip(b"/") + b"/" + raw(child), o[child]))
                    except (KeyError, OSError, RuntimeError):
                        pass  # a dangling link


for name in sys.argv[1:]:
    if h5py.is_hdf5(name):
        dump(name)
