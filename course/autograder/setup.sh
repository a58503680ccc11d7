#!/usr/bin/env bash
# Gradescope runs this once, as root, when it builds the autograder's image. The tools are compiled here,
# so that grading a submission compiles only its kernels.
set -euo pipefail
cd "$(dirname "$0")"

if ! { command -v make && command -v python3 && echo '#include <zlib.h>' | g++ -E -x c++ -; } >/dev/null 2>&1; then
  apt-get update
  DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends g++ make python3 zlib1g-dev
fi

python3 -m autograder.grade --prepare
chmod o= .  # submissions run as `nobody`, who may not read the course's settings
