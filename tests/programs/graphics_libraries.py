"""Tidy loops on real libraries. Each pass prints a checksum. Usage: graphics_libraries.py wgpu|taichi|vtk PASSES"""

import sys
import zlib

SHADER = """@group(0) @binding(0) var<storage, read_write> a: array<u32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { a[id.x] += id.x * id.x; }"""


def on_wgpu():
    import wgpu

    device = wgpu.gpu.request_adapter_sync().request_device_sync()
    compute = {"module": device.create_shader_module(code=SHADER), "entry_point": "main"}
    pipeline = device.create_compute_pipeline(layout="auto", compute=compute)
    layout = pipeline.get_bind_group_layout(0)

    def frame(index):
        buffer = device.create_buffer_with_data(data=bytes([index % 256]) * 65536, usage="STORAGE|COPY_SRC")
        group = device.create_bind_group(layout=layout, entries=[{"binding": 0, "resource": {"buffer": buffer}}])
        encoder = device.create_command_encoder()
        work = encoder.begin_compute_pass()
        work.set_pipeline(pipeline)
        work.set_bind_group(0, group)
        work.dispatch_workgroups(256)
        work.end()
        device.queue.submit([encoder.finish()])
        return device.queue.read_buffer(buffer)

    return frame


def on_taichi():
    import taichi as ti

    ti.init(arch=ti.vulkan, enable_fallback=False, offline_cache=False)

    @ti.kernel
    def fill(array: ti.types.ndarray(), step: ti.i32):
        for at in array:
            array[at] = at * step

    def frame(index):
        array = ti.ndarray(ti.i32, 1 << 18)
        fill(array, index)
        return array.to_numpy().tobytes()

    return frame


def on_vtk():
    import vtkmodules.vtkRenderingOpenGL2  # noqa: F401
    from vtkmodules import vtkRenderingCore as core
    from vtkmodules.vtkFiltersSources import vtkSphereSource

    window, renderer = core.vtkRenderWindow(off_screen_rendering=1, size=(200, 200)), core.vtkRenderer()
    window.AddRenderer(renderer)

    def frame(index):
        sphere = vtkSphereSource(theta_resolution=60, phi_resolution=60, center=(index % 3 / 10, 0, 0))
        actor = core.vtkActor(mapper=core.vtkPolyDataMapper(input_connection=sphere.output_port))
        renderer.AddActor(actor)
        window.Render()
        picture = core.vtkWindowToImageFilter(input=window, read_front_buffer=0, should_rerender=0)
        picture.Update()
        renderer.RemoveActor(actor)
        return bytes(memoryview(picture.GetOutput().GetPointData().GetScalars()))

    return frame


frame = globals()[f"on_{sys.argv[1]}"]()
for index in range(int(sys.argv[2])):
    print("pass", zlib.crc32(frame(index)))
