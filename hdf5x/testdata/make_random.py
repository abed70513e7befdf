"""Writes random files, in every version of the format that this libhdf5 has.

Usage: make_random.py FOLDER FIRST_SEED COUNT SIZE

SIZE is the most links, attributes or chunks that one object gets.
"""

import ctypes
import os
import random
import sys

import h5py
import numpy as np
from h5py import h5d, h5f, h5g, h5p, h5s, h5t

folder, (first, count, SIZE) = sys.argv[1], map(int, sys.argv[2:5])
lib = ctypes.CDLL(h5p.__file__)
TEXT = h5py.string_dtype()
VERSIONS = range(h5f.LIBVER_EARLIEST, h5f.LIBVER_LATEST + 1)


def setting(name, plist, *args):
    """Makes a call that h5py lacks."""
    assert getattr(lib, "H5Pset_" + name)(ctypes.c_int64(plist.id), *args) >= 0, name


def pick(*choices):
    return random.choice(choices)


def one_in(n):
    return random.randrange(n) == 0


def some():
    return pick(0, 1, 2, 5, 9, 9, random.randint(0, min(SIZE, 40)), random.randint(0, SIZE))


def name(i):
    return pick("", "", "a", "größe ", "zz" * random.randrange(20), "long" * 1100 if one_in(SIZE) and SIZE > 50 else "") + str(i)


def number():
    return np.dtype(pick("<", ">") + pick("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"))


def datatype(depth=0):
    def compound():
        fields = [(f"f{i}", datatype(depth + 1), pick((), (), (2,), (2, 3))) for i in range(random.randint(1, 4))]
        return np.dtype([(n, t, () if t.hasobject else s) for n, t, s in fields], align=one_in(2))

    simple = [number] * 4 + [
        lambda: np.dtype("?"), lambda: np.dtype("c8"), lambda: np.dtype(f"S{random.randint(1, 12)}"), lambda: TEXT,
        lambda: h5py.enum_dtype({"A": 0, "B": 1, "LONGER NAME": 2}, pick("u1", ">i4"))]
    nested = [compound] * (depth < 2) + [lambda: h5py.vlen_dtype(pick("u1", "i4", "f8"))] * (depth == 0)
    return pick(*simple, *nested)()


def values(t, shape):
    v = np.zeros(shape, t)
    if t.names:
        for field in t.names:
            v[field] = values(t[field].base, shape + t[field].shape)
    elif t.hasobject:
        base = h5py.check_vlen_dtype(t)
        for at in np.ndindex(shape):
            v[at] = name(at)[:pick(0, 50, 50, 5000)] if base is str else values(np.dtype(base), (pick(0, 1, 7),))
    else:
        v[...] = rng.integers(0, 3 if h5py.check_enum_dtype(t) else pick(2, 100, 60000), shape).astype(t)
    return v


def attributes(o, n):
    for i in range(n):
        t = pick(datatype(), pick(*named) if named and one_in(3) else number())
        plain = getattr(t, "dtype", t)
        large = (pick(600, 9000) if version else 600,) if one_in(30) and SIZE > 50 and plain.kind in "iuf" else ()
        shape = pick((), (), (1,), (3,), (2, 2), large) if h5py.check_vlen_dtype(plain) in (None, str) else (3,)
        o.attrs.create(name(i), h5py.Empty(plain) if one_in(20) else values(plain, shape), dtype=t)
    if not o.id.get_create_plist().get_attr_creation_order():  # libhdf5 breaks that index when it deletes
        for gone in random.sample(list(o.attrs), pick(0, 0, n // 2)):
            del o.attrs[gone]


def object_settings(plist):
    plist.set_obj_track_times(one_in(3))
    if one_in(3):
        plist.set_attr_creation_order(h5p.CRT_ORDER_TRACKED | h5p.CRT_ORDER_INDEXED)
    if one_in(4):
        setting("attr_phase_change", plist, *pick((0, 0), (30, 20)))
    return plist


def filters(plist, t, chunk):
    if t.hasobject:
        return plist.set_deflate(1) if one_in(2) else None
    if t.kind in "iu" and not t.metadata and one_in(4):
        plist.set_scaleoffset(h5py.h5z.SO_INT, 0)
    elif t.kind in "iuf" and np.prod(chunk) >= 8 and one_in(4):
        plist.set_szip(h5py.h5z.SZIP_NN_OPTION_MASK, 8)
    else:
        stages = [plist.set_shuffle, plist.set_fletcher32, lambda: plist.set_deflate(pick(0, 1, 9)), lambda: plist.set_filter(32000, 1)]
        for stage in random.sample(stages, random.randint(1, 3)):
            stage()


def dataset(group, link):
    stored = pick(datatype(), number(), pick(*named) if named else number())
    t = getattr(stored, "dtype", stored)
    rank = pick(0, 1, 1, 2, 2, 3, 4) or int(t.hasobject)
    side = max(round(pick(4, 30, 8 * SIZE) ** (1 / max(rank, 1))), 2) if t.kind in "iuf" else 3
    shape = most = tuple(random.randint(not one_in(15), side) for _ in range(rank))
    plist = object_settings(h5p.create(h5p.DATASET_CREATE))
    plain_edges = version > h5f.LIBVER_V18 and one_in(4)
    if rank and not one_in(3):
        most = tuple(pick(max(n, 1), max(n, 1), n + 7, h5s.UNLIMITED) for n in shape)
        whole = one_in(6)
        chunk = tuple(min(m, max(n, 1) if whole else pick(1, 1, 2, 3, 8)) for n, m in zip(shape, most))
        plist.set_chunk(chunk)
        if one_in(2):
            filters(plist, t, chunk)
            if plain_edges:
                setting("chunk_opts", plist, 2)
        elif one_in(2):
            plist.set_alloc_time(h5d.ALLOC_TIME_EARLY)
    elif one_in(3) and np.prod(shape) * t.itemsize < 20000:
        plist.set_layout(h5d.COMPACT)
    if t.kind in "iuf" and one_in(3):
        plist.set_fill_value(values(t, (1,)))
    type_id = stored.id if stored is not t else h5t.py_create(t, logical=True)
    d = h5py.Dataset(h5d.create(group.id, link.encode(), type_id, h5s.create_simple(shape, most), plist))
    parts = [tuple(slice(n) for n in shape)] if not one_in(3) else [
        tuple(slice(*sorted(random.randint(0, n) for _ in "ab")) for n in shape) for _ in range(pick(0, 1, 4))]
    for part in parts if d.size else []:
        if d[part].size if rank else True:
            d.write_direct(values(t, tuple(s.stop - (s.start or 0) for s in part)), dest_sel=part or None)
    # Resizing makes libhdf5 damage a shared dataspace, or edges that have no filters.
    if d.chunks and not shares and not plain_edges and one_in(4):
        d.resize([random.randint(0, min(m, n + 5)) for n, m in zip(shape, most)])
    if rank and d.size and t.kind in "iuf":
        arrays.append(d)
    return d


def virtual(group, link):
    """Stacks some rows of earlier datasets."""
    layout = h5py.VirtualLayout((6, 5), "f8")
    for row in random.sample(range(6), pick(1, 3, 6)):
        d = pick(*arrays[:3])
        n = min(d.shape[-1], 5)
        source = h5py.VirtualSource(pick(".", os.path.basename(d.file.filename), "absent.h5"), d.name, d.shape, d.dtype)
        layout[row, 5 - n:] = source[(0,) * (d.ndim - 1) + (slice(0, n),)]
    return group.create_virtual_dataset(link, layout, fillvalue=-1)


def references(o):
    d = pick(*arrays)
    o.attrs["object"] = d.ref
    mask = rng.random(d.shape) < .3
    mask.flat[0] = True
    o.attrs["region"] = d.regionref[pick(mask, (), tuple(slice(random.randrange(n), None, pick(1, 2)) for n in d.shape))]


def new_group(parent, link):
    plist = object_settings(h5p.create(h5p.GROUP_CREATE))
    if one_in(3):
        plist.set_link_creation_order(h5p.CRT_ORDER_TRACKED | pick(0, h5p.CRT_ORDER_INDEXED))
    if one_in(4):
        setting("link_phase_change", plist, *pick((0, 0), (30, 20)))
    if one_in(4) and not shares:  # libhdf5 cannot read the two together
        setting("deflate", plist, 1)  # of the heap that holds its links
    return h5py.Group(h5g.create(parent.id, link.encode(), gcpl=plist))


def fill(group, depth):
    for i in range(random.randint(2, 6) if SIZE > 10 else 2):
        link, kind = "o" + name(i), random.randrange(10)
        if kind < 2 and depth < 2:
            o = new_group(group, link)
            fill(o, depth + 1)
        elif kind == 2:
            group[link] = datatype()
            named.append(o := group[link])
        elif kind == 3 and arrays and wide:
            o = virtual(group, link)
        else:
            o = dataset(group, link)
        attributes(o, some() if one_in(3) else 1)
        if arrays and wide and one_in(4):
            references(o)
    extra = [name(i) for i in range(some())]
    for link in extra:
        group[link] = pick(group, group, group.file, h5py.SoftLink(group.name), h5py.SoftLink("/absent"))
    for link in random.sample(extra, pick(0, 0, len(extra) // 2)):
        del group[link]


def create(path):
    plist = object_settings(h5p.create(h5p.FILE_CREATE))
    plist.set_userblock(pick(0, 0, 512, 4096 if SIZE > 10 else 0))
    plist.set_sizes(*(8, 8) if wide else pick((4, 4), (4, 8), (8, 4)))
    if one_in(2):  # deep B-trees
        setting("sym_k", plist, 2, 2)
        setting("istore_k", plist, 2)
    if shares:
        setting("shared_mesg_nindexes", plist, 2)
        setting("shared_mesg_index", plist, 0, 1 << 1 | 1 << 3 | 1 << 5 | 1 << 11, 1)  # by the numbers of the messages
        setting("shared_mesg_index", plist, 1, 1 << 12, 20)
    access = h5p.create(h5p.FILE_ACCESS)
    access.set_libver_bounds(version, h5f.LIBVER_LATEST)
    return h5py.File(h5f.create(path.encode(), h5f.ACC_TRUNC, plist, access))


for seed in range(first, first + count):
    random.seed(seed)
    rng, named, arrays = np.random.default_rng(seed), [], []
    version, wide, shares = VERSIONS[seed % len(VERSIONS)], not one_in(4), one_in(3)
    with create(os.path.join(folder, f"random-{seed}.h5")) as f:
        fill(f, 0)
        attributes(f["/"], some())
