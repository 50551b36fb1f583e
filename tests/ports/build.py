"""Builds the programs as a release would be built: optimised, with debug info, and without frame pointers."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "programs"
ROOT = SOURCES.parents[2]
# The programs of the other tests, some of which run on Windows too.
SHARED = ROOT / "tests/programs"
FLAGS = ["-O2", "-g", "-fomit-frame-pointer", "-pthread", f"-I{ROOT / 'include'}"]
# Each program or library, with the libraries here that it is linked to.
OF_BOTH = {
    "libflags.c": [],
    "libimaging.cpp": [],
    "liblink.c": [],
    "libplugin.c": [],
    "device.c": [],
    "host.c": [],
    "inference.c": ["flags"],
    "marked.c": [],
    "notebook.c": ["link"],
    "registration.c": ["imaging"],
}


def compile_all(commands: list[list[str]], folder: Path) -> None:
    libraries = [command for command in commands if "-shared" in command]
    with ThreadPoolExecutor(2) as pool:
        for group in (libraries, [command for command in commands if command not in libraries]):
            list(pool.map(lambda command: subprocess.run(command, cwd=folder, check=True), group))
    for script in SOURCES.glob("*.py"):
        shutil.copy(script, folder)


def for_linux(folder: Path) -> None:
    linked = ["-L.", "-Wl,-rpath,$ORIGIN"]
    if subprocess.check_output(["cc", "-dumpmachine"], text=True).startswith("aarch64"):
        # As Ubuntu and Fedora build: return addresses are signed.
        linked.append("-mbranch-protection=standard")
    commands = [
        ["cc", *FLAGS, str(SHARED / "cuda/driver.c"), "-shared", "-fPIC", "-o", "libcuda.so.1", "-Wl,-Bsymbolic"],
        ["cc", *FLAGS, str(SHARED / "cuda/routes.c"), "-o", "cuda_looked_up", *linked],
        ["cc", *FLAGS, str(SHARED / "cuda/routes.c"), "-o", "cuda_linked", "-DLINKED", *linked, "-l:libcuda.so.1"],
    ]
    for name, libraries in OF_BOTH.items():
        source = SOURCES / name
        output = ["-shared", "-fPIC", "-o", f"{source.stem}.so"] if name.startswith("lib") else ["-o", source.stem]
        needed = ["-Wl,--as-needed", *(f"-l{library}" for library in libraries), "-lOpenCL"]
        commands.append(["c++" if source.suffix == ".cpp" else "cc", *FLAGS, str(source), *output, *linked, *needed])
    compile_all(commands, folder)


def for_windows(folder: Path, system: Path, headers: Path) -> None:
    """`system` is the folder of OpenCL.dll, and `headers` the one above CL/cl.h."""

    def command(name: str, *linked: str) -> list[str]:
        source = SOURCES / name
        compiler = "x86_64-w64-mingw32-" + ("g++" if source.suffix == ".cpp" else "gcc")
        output = ["-shared", "-o", f"{source.stem}.dll"] if name.startswith("lib") else ["-o", f"{source.stem}.exe"]
        return [compiler, *FLAGS, "-idirafter", str(headers), str(source), *([] if "-o" in linked else output), *linked]

    opencl = str(system / "opencl.dll")
    commands = [command(name, *(f"lib{one}.dll" for one in libraries), opencl) for name, libraries in OF_BOTH.items()]
    commands += [command("windows.cpp", "-lws2_32"), command("hostile_windows.cpp"), command("parent_windows.c")]
    vulkan, routes = str(system / "vulkan-1.dll"), str(SHARED / "cuda/routes.c")
    commands += [
        command("wgl.c", "-lopengl32", "-lgdi32"),
        command(str(SHARED / "vulkan.c"), vulkan),
        command(str(SHARED / "vulkan.c"), vulkan, "-DLOOKED_UP", "-o", "vulkan_looked_up.exe"),
        command(str(SHARED / "cuda/driver.c"), "-shared", "-o", "nvcuda.dll"),
        command(routes, "-o", "cuda_looked_up.exe"),
        command(routes, "-o", "cuda_linked.exe", "-DLINKED", "nvcuda.dll"),
    ]
    # The same code with Microsoft's kind of debug info. Clang is told where GCC's libraries are.
    gcc_folder = Path(subprocess.check_output(["x86_64-w64-mingw32-g++", "-print-libgcc-file-name"], text=True)).parent
    includes = [f"-isystem{gcc_folder / 'include/c++' / part}" for part in ("", "x86_64-w64-mingw32")]
    clang = ["clang++", "--target=x86_64-w64-mingw32", *FLAGS, "-gcodeview", "-fuse-ld=lld", "-Wl,--pdb=", "-Wl,-s"]
    commands.append(
        [*clang, *includes, f"-L{gcc_folder}", str(SOURCES / "windows.cpp"), "-o", "with_pdb.exe", "-lws2_32"]
    )
    compile_all(commands, folder)
