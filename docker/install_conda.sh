#!/usr/bin/env bash
# install_conda.sh TARGET: install conda-forge's packages for the image "full" or "slim".
set -euo pipefail

# Debian's Python only runs the installer, and is removed again.
apt-get update
apt-get install --yes --no-install-recommends python3-venv
python3 -m venv /tmp/rattler
/tmp/rattler/bin/pip install --constraint environment/pip.txt py-rattler
/tmp/rattler/bin/python docker/conda_packages.py "$1" "$CONDA_PREFIX"
apt-get purge --yes --autoremove python3-venv

# The compilers come with 430 MB of locales, which no compilation reads.
rm -rf "$CONDA_PREFIX"/*-conda-linux-gnu/sysroot/usr/lib64/locale

# A container's user cannot store bytecode, and would compile the modules at every start.
python -m compileall -q -x '/(test|tests|testing)/' "$CONDA_PREFIX"/lib/python3.??

find /tmp /var/lib/apt/lists -mindepth 1 -delete
