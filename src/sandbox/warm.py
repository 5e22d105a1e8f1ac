"""Runs Python scripts one at a time, each in a fork of this process, which saves starting an interpreter for each.

It runs inside a sandbox, with the capability to make namespaces there. A fork gets namespaces and empty folders of its
own, and gives up that capability before its script starts. This process never reads a script.

In:  a job's length and the job, then a token. A job is fields joined by NUL: argv's length, argv, then for each file
     its name and its text in hex, or for a link its target.
Out: a NUL on stderr when this is ready, and one when a script starts. When it has ended, the token and the exit code
     on both stderr and stdout.
"""

import _signal, atexit, ctypes, fcntl, gc, os, sys, types

# Scripts often import these, which takes longer than running most of them.
import collections, copy, functools, heapq, itertools, math, random, re, string, typing

NEW_MOUNTS, NEW_IPC, NEW_PIDS, NEW_NETWORK, SHARED_MEMORY = 0x20000, 0x8000000, 0x20000000, 0x40000000, 0x100
NO_SUID_OR_DEVICES, NO_EXEC, SET_DUMPABLE, SET_INTERFACE_FLAGS = 6, 8, 4, 0x8914
LOOPBACK_UP = b"lo".ljust(16, b"\0") + (0x49).to_bytes(2, sys.byteorder) + bytes(22)
FOLDER_OPTIONS = b"mode=0755,size=" + sys.argv[1].encode()
TOKEN_BYTES = 32

libc = ctypes.CDLL(None, use_errno=True)
clone, mount, unshare, setns, capset, prctl, socket = (
    getattr(libc, name) for name in "clone mount unshare setns capset prctl socket".split()
)
stack = ctypes.create_string_buffer(1 << 16)
stack_top = ctypes.c_void_p((ctypes.addressof(stack) + len(stack)) & ~63)
capabilities_version, no_capabilities = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def read(count):
    data = bytearray()
    while len(data) < count:
        data += os.read(0, count - len(data)) or os._exit(0)
    return bytes(data)


def serve():
    """Returns only in a fork."""
    # Only a namespace that this process made can be returned to.
    checked(unshare(NEW_PIDS))
    if os.fork():
        os.wait()
        os._exit(1)
    own_pids = os.open("/proc/self/ns/pid", os.O_RDONLY)
    checked(prctl(SET_DUMPABLE, 0, 0, 0, 0))
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    gc.freeze()
    os.write(2, b"\0")
    while True:
        checked(unshare(NEW_PIDS))
        # The first process of a namespace only waits. Ending it ends every other, and orphans leave no trace.
        _signal.signal(_signal.SIGCHLD, _signal.SIG_IGN)
        first = checked(clone(libc.pause, stack_top, SHARED_MEMORY | _signal.SIGCHLD, None))
        _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
        script = os.fork()
        if not script:
            return os.close(own_pids)
        checked(setns(own_pids, NEW_PIDS))
        status = os.waitpid(script, 0)[1]
        os.kill(first, _signal.SIGKILL)
        os.waitpid(first, 0)
        code = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        # It is read only now, so the script could not have printed it.
        end = read(TOKEN_BYTES) + bytes([code])
        for stream in (2, 1):
            os.set_blocking(stream, True)
            os.write(stream, end)


def confine():
    checked(unshare(NEW_MOUNTS | NEW_IPC | NEW_NETWORK))
    for folder in (b"/sandbox", b"/dev/shm", b"/tmp"):
        checked(mount(b"tmpfs", folder, b"tmpfs", NO_SUID_OR_DEVICES, FOLDER_OPTIONS))
    checked(mount(b"proc", b"/proc", b"proc", NO_SUID_OR_DEVICES | NO_EXEC, None))
    network = checked(socket(2, 2, 0))
    fcntl.ioctl(network, SET_INTERFACE_FLAGS, LOOPBACK_UP)
    os.close(network)
    checked(capset(capabilities_version, no_capabilities))
    checked(prctl(SET_DUMPABLE, 1, 0, 0, 0))
    os.setsid()
    os.chdir("/sandbox")
    _signal.signal(_signal.SIGINT, _signal.default_int_handler)


def unpack():
    """Takes the next job, and gives its script's namespace."""
    count, *fields = read(int.from_bytes(read(8), "big")).decode().split("\0")
    sys.argv, files = fields[: int(count)], fields[int(count) :]
    nothing = os.open("/dev/null", os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    for name, text in zip(files[::2], files[1::2]):
        if "/" in name:
            os.makedirs(os.path.dirname(name), exist_ok=True)
        if text.startswith("/"):
            os.symlink(text, name)
        else:
            with open(name, "wb") as file:
                file.write(bytes.fromhex(text))
        # A file takes the place of a module of its name, as it would in a new interpreter.
        sys.modules.pop(name.partition(".")[0].partition("/")[0], None)
    sys.path[0] = "/sandbox"
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__, main.__builtins__ = "/sandbox/" + sys.argv[0], __builtins__
    return vars(main)


def finish(namespace, code):
    """What an interpreter does at its end, without freeing every module."""
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    for name in list(namespace):
        namespace[name] = None
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        try:
            stream.flush()
        except Exception:
            pass
    os._exit(code & 255)


this_module = sys.modules["__main__"]
serve()
confine()
namespace, code = unpack(), 0
os.write(2, b"\0")
try:
    with open(namespace["__file__"], "rb") as file:
        source = file.read()
    exec(compile(source, namespace["__file__"], "exec"), namespace)
except SystemExit as exit:
    code = exit.code or 0
    if not isinstance(code, int):
        print(code, file=sys.stderr)
        code = 1
except BaseException as error:
    error.__traceback__ = error.__traceback__.tb_next
    sys.excepthook(type(error), error, error.__traceback__)
    code = 1
finish(namespace, code)
