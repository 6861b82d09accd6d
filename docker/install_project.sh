#!/usr/bin/env bash
# install_project.sh EXTRAS: install hydroenv's dependencies and its command, without its source.
set -euo pipefail

# An editable install only points at this folder, so the source can come in a later layer.
mkdir hydroenv
touch README.md hydroenv/__init__.py
pip install --constraint environment/pip.txt --no-build-isolation --editable ".[$1]"
rm -r README.md hydroenv

# The compiler comes with the C libraries of other systems, and only ever builds for this one.
zig_libc=$(echo "$CONDA_PREFIX"/lib/python3.??/site-packages/ziglang/lib/libc)
rm -r "$zig_libc"/mingw "$zig_libc"/include/*{windows,darwin,bsd}*

find /tmp -mindepth 1 -delete
