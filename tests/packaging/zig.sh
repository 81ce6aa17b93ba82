#!/usr/bin/env bash
# Usage: zig.sh ZIG TOOL ARGUMENTS... Runs one of Zig's tools with the flags that CMake gives Apple's.
set -euo pipefail
zig=$1 tool=$2
shift 2
[[ $tool == cc || $tool == c++ ]] || exec "$zig" "$tool" "$@"

flags=(-target aarch64-macos.15.0 -fno-sanitize=undefined -g0)
# Zig's <math.h> and <cfloat> each take a part of <float.h>, whose guard then hides the other part.
flags+=(-D__need_infinity_nan -D__need_float_float -include float.h)
while (($# > 0)); do
  case "$1 ${2:-}" in
    "-Xlinker -exported_symbol") shift 3 ;; # Zig's linker lacks it
    -march=*+i8mm\ *) flags+=(-mcpu=apple_m2) ;;
    -march=*) ;; # Zig would read it as a CPU's name
    "-bundle "*) flags+=(-shared) ;;
    *) flags+=("$1") ;;
  esac
  shift
done
exec "$zig" "$tool" "${flags[@]}"
