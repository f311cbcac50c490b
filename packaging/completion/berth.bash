# shellcheck shell=bash
# Completion of berth for bash. The program itself says what can come next.

_berth() {
  local lines
  mapfile -t lines < <("$1" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  if [[ ${lines[0]:-} == :files ]]; then
    compopt -o default 2>/dev/null
    COMPREPLY=()
  else
    COMPREPLY=("${lines[@]%%$'\t'*}")
  fi
}

complete -F _berth berth
