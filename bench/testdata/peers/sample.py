import os
import time

ABOUT = "sample 1.0"


def nap(b, milliseconds, text):
    assert os.path.exists("input") and text == "a b"
    print("not part of the protocol")
    for _ in b.loop():
        time.sleep(milliseconds / 1000)


def give_up(b):
    for _ in b.loop():
        raise RuntimeError("out of luck")
