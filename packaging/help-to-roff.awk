# Turns what make-manual gathers into roff. A record is a paragraph, and a field is a line.

BEGIN {
  RS = ""
  FS = "\n"
  print ".nh\n.ad l\n.SH NAME\nberth \\- batch scheduler for many Kubernetes clusters"
  print ".SH SYNOPSIS\n.B berth\n.I COMMAND\n.RI [ flags ]"
}

function escaped(text) {
  gsub(/\\/, "\\e", text)
  gsub(/-/, "\\-", text)
  gsub(/'/, "\\(aq", text)
  gsub(/`/, "\\(ga", text)
  return "\\&" text
}

# An entry is a term and its meaning. That starts in one of the two columns of
# cli/framework/help.cpp, on the next line if the term is too long.
function print_entries(    column, i, term, meaning) {
  column = substr($2, 17, 3) ~ /^  [^ ]/ ? 19 : 31
  for (i = 2; i <= NF; i++) {
    term = $i
    meaning = ""
    if (substr($i, column - 1, 1) == " ") {
      term = substr($i, 1, column - 1)
      meaning = substr($i, column)
    }
    gsub(/^ +| +$/, "", term)
    if (term != "") print ".TP\n\\fB" escaped(term) "\\fR"
    if (meaning != "") print escaped(meaning)
  }
}

/^= / {
  if (command == "berth") print ".SH COMMANDS"
  command = substr($0, 3)
  print (command == "berth" ? ".SH DESCRIPTION" : ".SS " escaped(command))
  next
}

$1 == "Examples:" {
  print ".PP\n" $1 "\n.IP \"\" 2"
  for (i = 2; i <= NF; i++) print escaped(substr($i, 3)) "\n.br"
  next
}

# Most commands share their flags for output and connections.
$1 ~ / flags:$/ && ($0 in first_with) {
  print ".PP\n" $1 " as for \\fB" escaped(first_with[$0]) "\\fR."
  next
}

$1 ~ /:$/ && $2 ~ /^  / {
  first_with[$0] = command
  print ".PP\n" $1
  print_entries()
  next
}

{
  print ".PP"
  for (i = 1; i <= NF; i++) print escaped($i)
}

END {
  print ".SH SEE ALSO\nThe whole manual starts at\n.IR /usr/share/doc/berth/README.md ."
}
