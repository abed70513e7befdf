"""Writes files with every kind of type, storage and link to the working folder."""

import h5py
import numpy as np
from h5py import h5a, h5d, h5p, h5s, h5t

TEXT = h5py.string_dtype()


def both(f, name, values, dtype=None):
    """Stores values as an attribute and under each kind of storage."""
    values = np.asarray(values, dtype)
    f.attrs.create(name, values, dtype=dtype)
    storages = {"plain": {}, "gzip": dict(compression="gzip", shuffle=True), "lzf": dict(compression="lzf")}
    for storage, options in storages.items():
        if values.shape or not options:
            f.create_dataset(f"{storage}/{name}", data=values, dtype=dtype, **options)


def stored_as(f, name, type_id, data):
    """Stores bytes under a type that NumPy cannot describe."""
    values = np.frombuffer(data, f"V{type_id.get_size()}")
    space = h5s.create_simple(values.shape)
    h5d.create(f.id, name.encode(), type_id, space).write(h5s.ALL, h5s.ALL, values, type_id)
    h5a.create(f.id, name.encode(), type_id, space).write(values, type_id)


def objects(items, dtype):
    values = np.empty(len(items), dtype)
    for i, item in enumerate(items):
        values[i] = item
    return values


def numbers(f):
    for order, prefix in [("<", "little"), (">", "big")]:
        for code in "i1 i2 i4 i8 u1 u2 u4 u8".split():
            limits = np.iinfo(code)
            both(f, f"{prefix} {code}", [[limits.min, 0, 1], [100, 101, limits.max]], order + code)
        for code in "f2 f4 f8".split():
            both(f, f"{prefix} {code}", [-0.0, 0.1, 65504, 6e-8, np.inf, np.nan], order + code)
        both(f, f"{prefix} complex", [1 + 2j, -0.5j], order + "c8")
        both(f, f"{prefix} enum", [7, -1, 7], h5py.enum_dtype({"OFF": -1, "ON": 7}, order + "i2"))
    both(f, "long double", [0.1, -1e80, 5e-324], np.longdouble)
    third = np.longdouble(1) / 3
    both(f, "fine long double", [third, 0.5, np.longdouble(1e300) ** 2, third * 5e-324, np.nan], np.longdouble)
    both(f, "one long double", third)
    both(f, "long complex", [1j * third, 2], np.clongdouble)
    both(f, "long fields", np.array([(third, [1, third])], [("a", np.longdouble), ("b", np.longdouble, 2)]))
    for order in "<>":
        for size, nans in (2, [0x7C01, 0xFEA2]), (4, [0x7F800001, 0xFFC007A2]), (8, [0x7FF00000000007A2]):
            both(f, f"marked NaN {order}{size}", np.array(nans, f"{order}u{size}").view(f"{order}f{size}"))
    both(f, "one marked NaN", np.array(0x7F800001, "u4").view("f4"))
    both(f, "bool", [True, False])
    both(f, "scalar", 2.5)
    f["empty"] = f.attrs["empty"] = np.zeros((3, 0))
    f["null"] = f.attrs["null"] = h5py.Empty("f4")
    stored_as(f, "bitfield", h5t.STD_B8LE, b"\x01\xfe")
    narrow = h5t.STD_I32BE.copy()
    narrow.set_precision(12)
    narrow.set_offset(4)
    stored_as(f, "12 bits", narrow, b"\x00\x00\xff\xf0\x00\x00\x12\x30")


def strings(f):
    both(f, "text", ["", "größe", "x" * 5000] * 40, TEXT)
    both(f, "fixed", [b"", b"abc", b"abcdef"], "S6")
    for name, pad, data in [
        ("terminated", h5t.STR_NULLTERM, b"ab\0\0abcd"),
        ("null-padded", h5t.STR_NULLPAD, b"ab\0\0abcd"),
        ("space-padded", h5t.STR_SPACEPAD, b" a  abcd"),
    ]:
        padded = h5t.C_S1.copy()
        padded.set_size(4)
        padded.set_strpad(pad)
        stored_as(f, name, padded, data)
    f.create_dataset("unwritten text", (3,), TEXT)
    f.create_dataset("partly written text", (9,), TEXT, chunks=(2,))[3] = "only"


def composites(f):
    inner = np.dtype([("flag", "?"), ("at", ">f8", (2,))], align=True)
    both(f, "nested", [(1, (True, (0.5, 1.5)), b"ab")] * 3, np.dtype([("id", "u1"), ("in", inner), ("tag", "S3")]))
    both(f, "named", [(1, "one"), (2, "")], np.dtype([("id", "i2"), ("name", TEXT)]))
    both(f, "opaque", np.frombuffer(b"\x00\x01\x02\xff\xfe\x00", "V3"))
    both(f, "opaque text", [b"ab", b"abcd"], h5py.opaque_dtype("S4"))
    ragged = h5py.vlen_dtype("i4")
    both(f, "ragged", objects([np.arange(n, dtype="i4") for n in (3, 0, 1)], ragged), ragged)
    f.create_dataset("array type", (4,), np.dtype(("i2", (2, 3))))[...] = np.arange(24).reshape(4, 2, 3)
    f["type"] = inner
    f["type"].attrs["note"] = "on a named type"
    f.create_dataset("of named type", (2,), f["type"])[1] = (True, (3, 4))


def references(f):
    grid = f.create_dataset("group/grid", data=np.arange(30).reshape(5, 6))
    both(f, "objects", objects([grid.ref, f["group"].ref], h5py.ref_dtype), h5py.ref_dtype)
    regions = [grid.regionref[1:3, 2:5], grid.regionref[::2, 1], grid.regionref[grid[...] % 7 == 0]]
    both(f, "regions", objects(regions, h5py.regionref_dtype), h5py.regionref_dtype)
    f.create_dataset("null references", (2,), h5py.ref_dtype)
    pair = np.dtype([("n", "i1"), ("object", h5py.ref_dtype), ("region", h5py.regionref_dtype)])
    both(f, "in compound", objects([(1, grid.ref, regions[0])], pair), pair)
    scale = f.create_dataset("scale", data=np.arange(5.0))
    scale.make_scale("x")
    grid.dims[0].attach_scale(scale)  # stores sequences of references


def storage(f):
    values = (np.arange(7 * 11 * 13).reshape(7, 11, 13) // 5).astype(">i4")
    for name, options in {
        "chunked": {},
        "gzip": dict(compression="gzip"),
        "shuffle": dict(shuffle=True),
        "checksum": dict(fletcher32=True),
        "everything": dict(compression="gzip", shuffle=True, fletcher32=True),
        "lzf": dict(compression="lzf", shuffle=True, fletcher32=True),
        "scale-offset": dict(scaleoffset=0),
        "szip": dict(compression="szip"),
    }.items():
        f.create_dataset(name, data=values, chunks=(3, 4, 5), **options)
        f.create_dataset("sparse " + name, (20, 20), "i2", chunks=(6, 6), fillvalue=-3, **options)[7:9, 5:8] = 1
    f.create_dataset("incompressible", data=np.random.default_rng(1).integers(0, 256, 999, "u1"), compression="lzf")
    f.create_dataset("unwritten", (5,), "f4", fillvalue=1.5)
    f.create_dataset("unwritten gzip", (5,), "f4", fillvalue=1.5, compression="gzip")
    compact = h5p.create(h5p.DATASET_CREATE)
    compact.set_layout(h5d.COMPACT)
    f.create_dataset("compact", data=[1, 2, 3], dcpl=compact)
    checksum_first = h5p.create(h5p.DATASET_CREATE)  # as netCDF-4 orders them
    checksum_first.set_chunk((3, 4, 5))
    checksum_first.set_fletcher32()
    checksum_first.set_shuffle()
    checksum_first.set_deflate(1)
    h5d.create(f.id, b"checksum first", h5t.IEEE_F64LE, h5s.create_simple(values.shape), checksum_first)
    f["checksum first"][...] = values


def links(f):
    f["a/b/data"] = [1, 2]
    f["a/b/cycle"] = f["a"]
    f["soft"] = h5py.SoftLink("/a/b/data")
    f["dangling"] = h5py.SoftLink("/nowhere")
    f["external"] = h5py.ExternalLink("storage-earliest.h5", "/gzip")
    layout = h5py.VirtualLayout((3, 3), "i8")
    layout[0] = h5py.VirtualSource("storage-earliest.h5", "compact", (3,))
    layout[2, :2] = h5py.VirtualSource(".", "a/b/data", (2,))
    f.create_virtual_dataset("virtual", layout, fillvalue=-1)


for fill in numbers, strings, composites, references, storage, links:
    for name, options in [("earliest", {}), ("latest", dict(libver="latest", userblock_size=1024, track_order=True))]:
        with h5py.File(f"{fill.__name__}-{name}.h5", "w", **options) as f:
            fill(f)
