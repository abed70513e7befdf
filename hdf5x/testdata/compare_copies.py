"""Compares files with their copies, and prints each difference on a line.

The arguments are triples: an original, its copy, and the filter that every
dataset which can take one must have in the copy, or 0 if all is kept.
"""

import os
import runpy
import sys
import warnings

import h5py
import numpy as np
from h5py import h5a, h5d, h5l, h5o, h5s, h5t

warnings.simplefilter("ignore")
arguments, sys.argv = sys.argv[1:], sys.argv[:1]
values = runpy.run_path(os.path.join(os.path.dirname(__file__), "dump_values.py"))
canonical, flat, raw = values["canonical"], values["flat"], values["raw"]
compared = 0


class Unreadable:
    pass


def attempt(read, o):
    try:
        return read(o)
    except (OSError, TypeError, ValueError, KeyError, RuntimeError, NotImplementedError):
        return Unreadable


def address(object_id):
    return h5o.get_info(object_id).addr


def is_plain(t):
    """Reports whether a value is its bytes alone."""
    kind = t.get_class()
    if kind == h5t.COMPOUND:
        return all(is_plain(t.get_member_type(i)) for i in range(t.get_nmembers()))
    if kind == h5t.ARRAY:
        return is_plain(t.get_super())
    return kind not in (h5t.VLEN, h5t.REFERENCE) and not (kind == h5t.STRING and t.is_variable_str())


def stored(o):
    """Reads a dataset or an attribute with no conversion, so even where NumPy has no such type."""
    t = o.get_type()
    out = np.zeros(o.get_space().get_simple_extent_npoints(), "V%d" % t.get_size())
    if out.size and isinstance(o, h5a.AttrID):
        o.read(out, mtype=t)
    elif out.size:
        o.read(h5s.ALL, h5s.ALL, out, mtype=t)
    return out.tobytes()


def extent(o):
    s = o.get_space()
    return s.get_simple_extent_type(), s.get_simple_extent_dims()


def attribute_names(o):
    names = []
    tracked = o.id.get_create_plist().get_attr_creation_order() and not isinstance(o, h5py.Datatype)
    h5a.iterate(o.id, names.append, index_type=h5py.h5.INDEX_CRT_ORDER if tracked else h5py.h5.INDEX_NAME)
    return names


def names_after_edits(o):
    """Attaching a dataset to a scale makes the scale's REFERENCE_LIST anew, so it becomes the last attribute."""
    return sorted(attribute_names(o), key=lambda name: name == b"REFERENCE_LIST")


def link_names(g):
    names = []
    tracked = g.id.get_create_plist().get_link_creation_order()
    g.id.links.iterate(names.append, idx_type=h5py.h5.INDEX_CRT_ORDER if tracked else h5py.h5.INDEX_NAME)
    return names


def filters(d):
    plist = d.id.get_create_plist()
    return [plist.get_filter(i)[0] for i in range(plist.get_nfilters())]


def external(d):
    plist = d.id.get_create_plist()
    return [plist.get_external(i) for i in range(plist.get_external_count())]


class Comparison:
    def __init__(self, name, new_filter):
        self.name, self.new_filter, self.copies, self.originals = name, new_filter, {}, {}

    def same(self, path, what, read, a, b):
        global compared
        want = attempt(read, a)
        if want is not Unreadable:
            compared += 1
            got = attempt(read, b)
            if got is Unreadable or got != want:
                print(f"{self.name}:{path!r}: {what}: got {got!r:.200}, want {want!r:.200}")

    def pair(self, path, a, b):
        """Checks that objects are shared alike."""
        a, b = address(a), address(b)
        if self.copies.setdefault(a, b) != b or self.originals.setdefault(b, a) != a:
            print(f"{self.name}:{path!r}: it is shared in another way")

    def elements(self, path, a, b, read):
        self.same(path, "type", lambda o: o.get_type(), a, b)
        self.same(path, "named type", lambda o: o.get_type().committed(), a, b)
        self.same(path, "shape", extent, a, b)
        if attempt(lambda o: o.get_type().committed(), a) is True and b.get_type().committed():
            self.pair(path, a.get_type(), b.get_type())
        if attempt(lambda o: is_plain(o.get_type()), a) is True:
            self.same(path, "bytes", stored, a, b)
        else:
            read()

    def dataset(self, path, a, b):
        self.elements(path, a.id, b.id, lambda: self.same(path, "values", lambda d: canonical(flat(d), d.file), a, b))
        self.same(path, "maximum shape", lambda d: d.maxshape, a, b)
        self.same(path, "external storage", external, a, b)
        self.same(path, "virtual", lambda d: d.is_virtual, a, b)
        if attempt(lambda o: is_plain(o.get_type()), a.id) is True:
            self.same(path, "fill value", lambda d: repr(d.fillvalue), a, b)
        if not self.new_filter:
            self.same(path, "layout", lambda d: (d.id.get_create_plist().get_layout(), filters(d)), a, b)
            self.same(path, "chunks", lambda d: d.chunks and [min(c, m or c) for c, m in zip(d.chunks, d.maxshape)], a, b)
        elif a.shape and a.size and not a.is_virtual and not external(a) and all(map(h5py.h5z.filter_avail, filters(a))):
            if self.new_filter not in filters(b):
                print(f"{self.name}:{path!r}: its filters are {filters(b)}")

    def object(self, path, a, b):
        seen = address(a.id) in self.copies and not isinstance(a, h5py.Datatype)
        self.pair(path, a.id, b.id)
        self.same(path, "kind", type, a, b)
        if seen:
            return
        self.same(path, "attributes", names_after_edits if self.name.endswith(".edited") else attribute_names, a, b)
        for name in attribute_names(a):
            where = path + b"@" + name
            self.elements(where, h5a.open(a.id, name), h5a.open(b.id, name),
                          lambda: self.same(where, "value", lambda o: canonical(o.attrs[name], o.file), a, b))
        if isinstance(a, h5py.Datatype):
            self.same(path, "type", lambda o: o.id.copy(), a, b)
            return
        self.same(path, "tracking", lambda o: bool(o.id.get_create_plist().get_attr_creation_order()), a, b)
        if isinstance(a, h5py.Dataset):
            self.dataset(path, a, b)
            return
        self.same(path, "links", link_names, a, b)
        for name in link_names(a):
            self.same(path, "link", lambda g: g.id.links.get_info(name).type, a, b)
            if a.id.links.get_info(name).type == h5l.TYPE_HARD:
                self.object(path + b"/" + name, a[name], b[name])
            else:
                self.same(path, "target", lambda g: g.id.links.get_val(name), a, b)


for original, copy, new_filter in zip(*[iter(arguments)] * 3):
    try:
        a = h5py.File(original, "r")
    except OSError:
        continue
    with a, h5py.File(copy, "r") as b:
        c = Comparison(copy, int(new_filter))
        c.same(b"", "user block", lambda f: open(f.filename, "rb").read(f.userblock_size), a, b)
        try:
            c.object(b"", a["/"], b["/"])
        except Exception as e:
            print(f"{copy}: {e!r}")
if not compared:
    print("nothing was compared")
