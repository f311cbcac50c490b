# shellcheck shell=bash
# Runs checks, goes on past failures, and ends with the line "N passed, N failed".

passed=0
failed=0

# The number before WORD in the last line of FILE that matches PATTERN, or 0.
number_before() {
  local word=$1 pattern=$2 file=$3 number
  number=$(grep -aE "$pattern" "$file" | tail -1 | grep -oE "[0-9]+ $word" | grep -oE '^[0-9]+')
  echo "${number:-0}"
}

# check NAME COMMAND... counts the cases in the command's summary, whether that is Catch2's,
# pytest's or ours. A command without a summary counts as one.
check() {
  local name=$1 output status=0 good bad began=$SECONDS
  shift
  echo "== $name"
  output=$(mktemp)
  "$@" 2>&1 | tee "$output" || status=$?
  local summary='^(test cases:|=* ?[0-9]+ (passed|failed))'
  good=$(number_before passed "$summary" "$output")
  if ((good == 0)); then good=$(number_before 'test case' '^All tests passed' "$output"); fi
  bad=$(number_before failed "$summary" "$output")
  rm "$output"
  if ((status == 0 && good == 0)); then good=1; fi
  if ((status != 0 && bad == 0)); then bad=1; fi
  passed=$((passed + good))
  failed=$((failed + bad))
  echo "-- $name took $((SECONDS - began)) s"
}

report() {
  echo "$passed passed, $failed failed"
  ((failed == 0))
}
