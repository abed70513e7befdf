"""Checks that pairs of files have the same types, shapes and values.

Each argument names an original. Its twin has ".back" added to the name. There,
writeback_test.go has written every attribute back over itself, and has made
a counterpart of every object under /back, with the same attributes and elements.
"""

import sys

import h5py
import numpy as np
from h5py import h5a, h5t

ERRORS = OSError, TypeError, ValueError, KeyError, RuntimeError


def plain(v, f):
    """Returns a value in a form that == can compare."""
    if isinstance(v, h5py.Reference):
        if not v:
            return None
        target = h5py.h5o.get_info(f[v].id).addr
        return (target, plain(f[v][v], f)) if isinstance(v, h5py.RegionReference) else target
    if isinstance(v, (np.ndarray, np.void)) and v.dtype.names:
        return [plain(v[name], f) for name in v.dtype.names]
    if isinstance(v, np.ndarray) and v.dtype.hasobject:
        return v.shape, [plain(e, f) for e in v.flat]
    if isinstance(v, (np.ndarray, np.generic)):
        v = np.asarray(v)
        if v.dtype.char in "gG" and np.finfo(v.dtype).nmant == 63:  # only 10 of each 16 bytes count
            return v.shape, np.frombuffer(v.astype(v.dtype.newbyteorder("<")).tobytes(), "u1").reshape(-1, 16)[:, :10].tobytes()
        return v.shape, v.tobytes()
    return v


def compare(where, old, new, read_old, read_new):
    global compared
    kind, again = old.get_type(), new.get_type()
    if not kind.equal(again) or details(kind) != details(again):
        problems.append(f"{where}: the type has changed")
    if old.shape != new.shape:
        problems.append(f"{where}: the shape {old.shape} became {new.shape}")
    if kind.committed() and not again.committed() and h5py.h5o.get_info(kind).addr in named:
        problems.append(f"{where}: the type is no longer named")
    try:
        value = plain(read_old(), original)
    except ERRORS:
        return
    if plain(read_new(), back) != value:
        problems.append(f"{where}: {read_old()!r:.200} became {read_new()!r:.200}")
    compared += 1


def details(t):
    """Returns what H5Tequal overlooks."""
    if isinstance(t, h5t.TypeStringID):
        return t.get_cset(), t.get_strpad()
    if isinstance(t, h5t.TypeCompoundID):
        return [(t.get_member_name(i), details(t.get_member_type(i))) for i in range(t.get_nmembers())]
    if isinstance(t, (h5t.TypeArrayID, h5t.TypeVlenID)):
        return details(t.get_super())
    return None


def note_named(name, o):
    if isinstance(o, h5py.Datatype):
        named.add(h5py.h5o.get_info(o.id).addr)


problems, compared = [], 0
for name in sys.argv[1:]:
    with h5py.File(name, "r") as original, h5py.File(name + ".back", "r") as back:
        named = set()
        original.visititems(note_named)
        for twin in back["back"].values():
            path = twin.attrs["original path"].tobytes()
            o = original[path]
            where = f"{name}:{path}"
            if isinstance(twin, h5py.Dataset):
                compare(where, o.id, twin.id, lambda: o[()], lambda: twin[()])
            elif isinstance(twin, h5py.Datatype) and not o.id.equal(twin.id):
                problems.append(f"{where}: the named type has changed")
            for attr in twin.attrs:
                if attr != "original path":
                    raw = attr if isinstance(attr, bytes) else attr.encode()
                    for to in twin, back[path]:
                        compare(f"{where}@{attr}", h5a.open(o.id, raw), h5a.open(to.id, raw), lambda: o.attrs[attr], lambda: to.attrs[attr])
if problems:
    sys.exit("\n".join(problems))
print(compared)
