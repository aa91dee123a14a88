"""Runs a Rust program as an x86-64 processor without AVX-512 would: `without_avx512.py PROGRAM [ARGUMENT...]`."""

import subprocess
import sys
import tempfile
from pathlib import Path

# Every library asks through `core::arch::x86_64::_xgetbv` which registers the system supports. This is its body.
ASKING = bytes.fromhex("31c9 0f01d0 48c1e220 4809d0 c3")
# `mov eax, 7; ret`: those of x87, SSE and AVX.
ANSWER = bytes.fromhex("b807000000 c3").ljust(len(ASKING), b"\xcc")


def copy_without_avx512(program: Path, folder: Path) -> Path:
    code = program.read_bytes()
    if ASKING not in code:
        raise RuntimeError(f"{program} does not ask for the processor's registers in the expected way")
    copy = folder / program.name
    copy.write_bytes(code.replace(ASKING, ANSWER))
    copy.chmod(0o700)
    return copy


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(subprocess.call([copy_without_avx512(Path(sys.argv[1]), Path(scratch)), *sys.argv[2:]]))
