#!/bin/sh
# Prints one JSON report on an NPU backend: its conformance, a model's plans, and its speed beside the CPU's.
# It needs only a POSIX shell and the nopal command, so that it runs on a phone.
set -u

if [ $# -lt 2 ]; then
  echo "Usage: [NOPAL=PROGRAM] $0 BACKEND MODEL [KEY=VALUE...] >report.json" >&2
  exit 2
fi
backend=$1 model=$2
shift 2
nopal=${NOPAL:-$(dirname "$0")/../build/bin/nopal}
[ -n "${NOPAL:-}" ] || [ -x "$nopal" ] || nopal=nopal
status=0

folder=$(mktemp -d) || exit 1
trap 'rm -rf "$folder"' EXIT
trap 'exit 130' INT TERM

# The options become a section of the configuration, and flags of the check.
echo "[backends.$backend]" >"$folder/free.toml"
for option in "$@"; do
  shift
  key=${option%%=*} value=${option#*=}
  case $value in /*) ;; */* | *.*) [ -e "$value" ] && value=$PWD/$value ;; esac
  printf '%s = "%s"\n' "$key" "$(printf %s "$value" | sed 's/[\\"]/\\&/g')" >>"$folder/free.toml"
  set -- "$@" --option "$key=$value"
done
printf '[placement]\nfallback = false\n' | cat - "$folder/free.toml" >"$folder/pinned.toml"
printf '[placement]\ndeny = ["qnn", "coreml", "neuropilot", "%s"]\n' "$backend" >"$folder/cpu.toml"

listing=$("$nopal" backends --config "$folder/free.toml") || exit
plugin=$(printf '%s\n' "$listing" | sed -n "/^$backend: /{n;s/^ *//p;q;}")
if [ -z "$plugin" ]; then
  echo "npu-report: there is no backend \"$backend\"; \`nopal backends\` lists them" >&2
  exit 2
fi

# A part that fails is reported with its error, since that is what the report is for.
part() {
  echo "npu-report: $1" >&2
  printf ',\n"%s": ' "$1"
  shift
  result=$("$nopal" "$@" --json) || status=1
  printf %s "${result:-null}"
}

printf '{"format_version": 1, "system": "%s", "nopal": "%s"' "$(uname -srm)" "$("$nopal" --version)"
part backends backends --config "$folder/free.toml"
# shellcheck disable=SC2086 # the flags are several words
{
  part conformance check-plugin "$plugin" "$@" ${CHECK_FLAGS:-}
  part plan plan "$model" --config "$folder/free.toml"
  part pinned_plan plan "$model" --config "$folder/pinned.toml" --backend "$backend"
  part npu_speed benchmark "$model" --config "$folder/pinned.toml" --backend "$backend" ${BENCHMARK_FLAGS:-}
  part cpu_speed benchmark "$model" --config "$folder/cpu.toml" ${BENCHMARK_FLAGS:-}
}
printf '\n}\n'
exit "$status"
