import os

import h5py
import numpy as np

ABOUT = f"h5py {h5py.__version__}"


def log(b, appends, rows, chunk):
    i = np.arange(appends * rows, dtype="f8")
    values = np.round(1000 * np.sin(i * i / 1e4)) / 8
    for _ in b.loop():
        with h5py.File("out.h5", "x") as f:
            d = f.create_dataset("data", (0,), "f8", maxshape=(None,), chunks=(chunk,) if chunk else True, compression=4)
            for at in range(0, len(values), rows):
                d.resize((at + rows,))
                d[at:] = values[at : at + rows]
                f.flush()
        os.remove("out.h5")
