#compdef berth
# Completion of berth for zsh. The program itself says what can come next.

_berth() {
  local -a lines
  lines=(${(f)"$(${words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if [[ ${lines[1]} == :files ]]; then
    _files
  else
    lines=(${lines%$'\t'})
    lines=(${lines/$'\t'/:})
    _describe berth lines
  fi
}

if [[ ${funcstack[1]} == _berth ]]; then _berth "$@"; else compdef _berth berth; fi
