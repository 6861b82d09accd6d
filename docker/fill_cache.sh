#!/usr/bin/env bash
# fill_cache.sh TARGET: store the bytecode, and fill the cache of the image "full" or "slim".
set -euo pipefail

python -m compileall -q hydroenv

# The work is done in a folder that outlasts the build, so an edit redoes only what it changes.
image_cache=$HYDROENV_CACHE_DIR
export HYDROENV_CACHE_DIR=/root/.cache/hydroenv-$1
mkdir -p "$image_cache" "$HYDROENV_CACHE_DIR"
cd "$HYDROENV_CACHE_DIR"
started=$(mktemp)

ids=$(hydroenv list | cut -d ' ' -f 1)
hydroenv cache fill $ids
if [ "$1" = full ]; then
    hydroenv cache fill CylinderRotary --engine firedrake
    cp -r hydroenv-firedrake "$image_cache"
fi

# Using an entry renews its time, so this leaves out what only earlier builds needed.
find hydroenv-{kernels,records} -type f -newer "$started" \
    -exec cp --parents -t "$image_cache" {} +

python -c 'import matplotlib.font_manager'  # This stores its list of fonts.

# Any user may write to the cache, as another processor needs kernels of its own.
chmod -R a+rwX "$image_cache"
find /tmp -mindepth 1 -delete
