"""Portable CPU names: code compiled for one of them runs on every machine that has its instructions."""

import functools
import platform

import llvmlite.binding
import numba

# The levels of the x86-64 ABI, each with the instructions that it adds to the one before, in LLVM's names.
_X86_LEVELS = {
    "x86-64": "",
    "x86-64-v2": "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3",
    "x86-64-v3": "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave",
    "x86-64-v4": "avx512bw avx512cd avx512dq avx512f avx512vl",
}


@functools.cache
def portable_cpus() -> tuple[str, ...]:
    """Those whose code this machine runs, the fastest first. It respects what NUMBA_CPU_FEATURES turns off."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return ("generic",)
    features = {name for name, present in llvmlite.binding.get_host_cpu_features().items() if present}
    features -= {name[1:] for name in (numba.config.CPU_FEATURES or "").split(",") if name.startswith("-")}
    names: list[str] = []
    for name, added in _X86_LEVELS.items():
        if not features.issuperset(added.split()):
            break
        names.insert(0, name)
    return tuple(names)


def environment_for(cpu: str) -> dict[str, str]:
    """The variables that make a new process compile for a portable CPU."""
    if cpu not in portable_cpus():
        raise ValueError(
            f"cannot compile for {cpu!r}: choose a portable CPU that this machine runs, one of "
            f"{', '.join(portable_cpus())}"
        )
    return {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""}
