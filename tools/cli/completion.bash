# shellcheck shell=bash
# Completion for nopal. It reads the commands and flags from --help, so it never falls behind them. Where it has nothing
# to offer, the shell completes file names.

_nopal_words() {
  local program=$1 current=$2 previous=$3 commands command='' word help
  commands=$("$program" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z-]*\) .*/\1/p')
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ -z $command ]] && grep -qxF -- "$word" <<<"$commands"; then command=$word; fi
  done
  help=$("$program" ${command:+"$command"} --help | grep '^  -')

  if [[ $current == -* ]]; then
    awk '{ print $1 }' <<<"$help" | tr , '\n' | grep '^--'
  elif word=$(grep -E -- "[ ,]$previous [^ ]" <<<"$help") && [[ $previous == -* ]]; then
    awk '$2 ~ /\|/ { print $2 }' <<<"$word" | tr '|' '\n' | grep '^[a-z]'
  elif [[ -z $command ]]; then
    echo "$commands"
  fi
}

_nopal() {
  local word
  COMPREPLY=()
  while read -r word; do
    [[ $word == "$2"* ]] && COMPREPLY+=("$word")
  done < <(_nopal_words "$@" 2>/dev/null)
  return 0
}

complete -o default -F _nopal nopal
