#!/bin/bash
# Write a tar of what the wheel is built from. The same files give the same bytes.
set -euo pipefail
cd "$(dirname "$0")/.."
sed -n 's/^!//p' .dockerignore | tar --create --exclude=__pycache__ --sort=name --mtime=@0 \
    --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --files-from=-
