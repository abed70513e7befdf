import contextlib
import os

import h5py
import numpy as np

ABOUT = f"h5py {h5py.__version__}"

# The format of 1.8, as hdf5x writes. The default is far slower with many attributes.
FORMAT = ("v108", "latest")

VALUES = {
    "scalar": np.float64(1.5),
    "string": "a unit of measure",
    "array100": np.zeros(100),
    "array1000": np.zeros(1000),
    "struct": np.array((1, 2, (3, 4, 5)), [("ID", "i4"), ("Value", "f8"), ("At", "f4", 3)]),
}


def set_attrs(b, kind, per_group, _groups):
    value, names = VALUES[kind], [f"a{i}" for i in range(per_group)]
    with h5py.File("out.h5", "w", libver=FORMAT) as f:
        for i, _ in enumerate(b.loop()):
            if i % per_group == 0:
                attrs = f.create_group(f"g{i // per_group}").attrs
            attrs[names[i % per_group]] = value


def read_attrs(b, _kind, per_group, groups):
    names = [f"a{i}" for i in range(per_group)]
    with h5py.File("input") as f:
        for i, _ in enumerate(b.loop()):
            if i % per_group == 0:
                attrs = f[f"g{i // per_group % groups}"].attrs
            attrs[names[i % per_group]]


def open_file(b):
    for _ in b.loop():
        h5py.File("input").close()


def create_file(b):
    for _ in b.loop():
        with h5py.File("out.h5", "x", libver=FORMAT) as f:
            f.attrs["a"] = 1.5
        os.remove("out.h5")


def create_in_memory(b):
    for _ in b.loop():
        with h5py.File("out.h5", "x", libver=FORMAT, driver="core", backing_store=False) as f:
            f.attrs["a"] = 1.5
            f.flush()
            f.id.get_file_image()


def time_listing(b, count, listing):
    with h5py.File("input") as f:
        tree = f["tree"]
        for _ in b.loop():
            assert len(listing(tree)) == count


def list_groups(b, count):
    time_listing(b, count, list)


def list_attrs(b, count):
    time_listing(b, count, lambda tree: list(tree.attrs))


def read_all_attrs(b, count):
    time_listing(b, count, lambda tree: dict(tree.attrs))


def walk(b, count):
    def visit(tree):
        names = []
        tree.visititems(lambda name, _object: names.append(name))
        return names

    time_listing(b, count, visit)


@contextlib.contextmanager
def editing():
    with h5py.File("input", "r+", libver=FORMAT) as f:
        f.create_group("shelf")
        yield f, f["tree"]


def replace_attr(b):
    with editing() as (_f, tree):
        attrs = tree.attrs
        for _ in b.loop():
            attrs.modify("g7", 2.5)


def copy_tree(b):
    with editing() as (f, tree):
        for _ in b.loop():
            f.copy(tree, "copy")
            b.pause()
            del f["copy"]
            b.resume()


def delete_tree(b):
    with editing() as (f, tree):
        for _ in b.loop():
            b.pause()
            f.copy(tree, "copy")
            b.resume()
            del f["copy"]


def move_tree(b):
    with editing() as (f, _tree):
        for _ in b.loop():
            f.move("tree", "shelf/tree")
            f.move("shelf/tree", "tree")
