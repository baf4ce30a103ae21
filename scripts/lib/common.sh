# shellcheck shell=bash
# Shared by the scripts. Source it; it changes no shell option.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
deps=${JETPROF_DEPS:-$HOME/.cache/jetprof}
[[ $deps == /* ]] || deps=$PWD/$deps
export JETPROF_DEPS=$deps

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  say "$@"
  exit 2
}

have() { command -v "$1" >/dev/null; }

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

# For a check that cannot run on this machine. CI must run them all.
skip() {
  [[ -z ${CI:-} ]] || die "$*, and CI needs it."
  say "SKIPPED: $*."
}

# configure DIR [cmake flags]: a Ninja build of the checkout, through ccache where there is one.
configure() {
  local folder=$1 flags=()
  shift
  [[ -f $folder/CMakeCache.txt ]] || flags+=(-G Ninja)
  if have ccache; then flags+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  cmake -S "$root" -B "$folder" --log-level=WARNING "${flags[@]}" "$@" >/dev/null
}

# build_grouped DIR TARGET...: builds a configured folder with its sources in groups, or one by
# one if two files of a group turn out to clash.
build_grouped() {
  configure "$1" -DJETPROF_UNITY=ON
  cmake --build "$1" --target "${@:2}" && return
  say "the grouped build failed; trying each file alone"
  configure "$1" -DJETPROF_UNITY=OFF
  cmake --build "$1" --target "${@:2}"
}

# Lets two clones share ccache's results.
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1

export JETPROF_JOBS=${JETPROF_JOBS:-$(nproc)}
export CMAKE_BUILD_PARALLEL_LEVEL=$JETPROF_JOBS
