"""The clx cases in pyopencl. Each takes the device's name and a size in bytes."""

import numpy as np
import pyopencl as cl
import pyopencl.tools

ABOUT = f"pyopencl {cl.VERSION_TEXT}"
ROW = 4096
COPY = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR


class Setup:
    def __init__(self, name, size):
        device = next(d for p in cl.get_platforms() for d in p.get_devices() if name in d.name)
        self.context = cl.Context([device])
        self.queue = cl.CommandQueue(self.context)
        self.host = np.ones(size, np.uint8)
        self.x, self.y = self.buffer(), self.buffer()

    def buffer(self):
        return cl.Buffer(self.context, COPY, hostbuf=self.host)

    def kernel(self, source):
        kernel = cl.Program(self.context, source).build().axpy
        kernel.set_scalar_arg_dtypes([np.float32, None, None, np.int32])
        return kernel

    def image(self):
        rgba = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNORM_INT8)
        return cl.Image(self.context, COPY, rgba, shape=(ROW // 4, len(self.host) // ROW), hostbuf=self.host)


def launch(b, name, size, source, change):
    s = Setup(name, size)
    kernel, queue, items = s.kernel(source), s.queue, size // 4
    shape, args = (items,), [(0, s.x, s.y, items), (1, s.y, s.x, items - 1)]
    for n in b.batches():
        for i in range(n):
            kernel(queue, shape, None, *args[i & change])
            if i % 1024 == 1023:
                queue.finish()
        queue.finish()


def launch_and_wait(b, name, size, source):
    s = Setup(name, size)
    kernel = s.kernel(source)
    for _ in b.loop():
        kernel(s.queue, (size // 4,), None, 0, s.x, s.y, size // 4).wait()


def write(b, name, size):
    s = Setup(name, size)
    for _ in b.loop():
        cl.enqueue_copy(s.queue, s.x, s.host)


def read(b, name, size):
    s = Setup(name, size)
    for _ in b.loop():
        cl.enqueue_copy(s.queue, s.host, s.x)


def write_and_wait(b, name, size):
    s = Setup(name, size)
    for _ in b.loop():
        cl.enqueue_copy(s.queue, s.x, s.host, is_blocking=False).wait()


def map(b, name, size):
    s = Setup(name, size)
    for _ in b.loop():
        mapped, _ = cl.enqueue_map_buffer(s.queue, s.x, cl.map_flags.READ | cl.map_flags.WRITE, 0, (size,), np.uint8)
        mapped[0] = 1
        mapped.base.release(s.queue).wait()


def fill(b, name, size):
    s, value = Setup(name, size), np.float32(1.5)
    for _ in b.loop():
        cl.enqueue_fill_buffer(s.queue, s.x, value, 0, size).wait()


def copy(b, name, size):
    s = Setup(name, size)
    for _ in b.loop():
        cl.enqueue_copy(s.queue, s.y, s.x).wait()


def new_zeroed(b, name, size):
    s, zero = Setup(name, size), np.float32(0)
    for _ in b.loop():
        buffer = cl.Buffer(s.context, cl.mem_flags.READ_WRITE, size)
        cl.enqueue_fill_buffer(s.queue, buffer, zero, 0, size).wait()
        buffer.release()


def new_from(b, name, size):
    s = Setup(name, size)
    for _ in b.loop():
        s.buffer().release()


def sub_buffer(b, name, size):
    s = Setup(name, size)
    for _ in b.loop():
        s.x.get_sub_region(size // 2, size // 2).release()


def read_rect(b, name, size):
    s = Setup(name, size)
    for _ in b.loop():
        cl.enqueue_copy(s.queue, s.host, s.x, buffer_origin=(0, 0), host_origin=(0, 0),
                        region=(ROW // 2, size // ROW), buffer_pitches=(ROW,))


def new_image(b, name, size):
    s = Setup(name, size)
    for _ in b.loop():
        s.image().release()


def image_round_trip(b, name, size):
    s = Setup(name, size)
    image, region = s.image(), (ROW // 4, size // ROW)
    for _ in b.loop():
        cl.enqueue_copy(s.queue, image, s.host, origin=(0, 0), region=region)
        cl.enqueue_copy(s.queue, s.host, image, origin=(0, 0), region=region)


def solver(b, name, size, source, zero):
    s = Setup(name, size)
    queue, shape, ones = s.queue, (size // 4,), np.ones(size // 4, np.float32)
    program, pool = cl.Program(s.context, source).build(), cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
    residual, relax = program.residual, program.relax
    relax.set_scalar_arg_dtypes([None, None, np.float32])
    for buffer in s.x, s.y:
        cl.enqueue_copy(queue, buffer, ones)
    for n in b.batches():
        for i in range(n):
            r = pool.allocate(size)
            if zero:
                cl.enqueue_fill_buffer(queue, r, np.float32(0), 0, size)
            residual(queue, shape, None, r, s.x, s.y)
            relax(queue, shape, None, s.y, r, 0.5)
            r.release()
            if i % 8 == 7 or i == n - 1:
                cl.enqueue_copy(queue, ones[:1], s.y)
