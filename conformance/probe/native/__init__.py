"""Read a target's native code without running it. It is public, and each module travels with whoever imports it.

elf               `open_elf(host, path)` and `is_elf`: headers, sections, notes and the dynamic table
symbols           an ELF file's dynamic symbols and their versions
region            bounds-checked bytes for a parser of your own; `CorruptBinary` is all that it raises
unpack            the start of a zlib, zstd or LZ4 stream
shared_objects    `System(host)`: each file read once, and the ELF files that a pattern of `arch.binaries` gives
linker            `start_process(system, program)`: which file glibc's loader would take for a name, and why
ld_cache          /etc/ld.so.cache and /etc/ld.so.conf
walk              the files below a folder, without following links
python_libraries  the shared libraries of a Python environment, by distribution
needs             which distributions a job needs, and which merely came along
backends          the GPU backends that a program opens by name
wheel_files       the files that a distribution's RECORD lists
shares            `in_shares(work, items)`: `map`, divided among forks

Everything goes through a `Host`, so it gives the same answer on a machine, in a folder and in an image.
"""
