#!/bin/sh
# shellcheck shell=sh
# Gives a job those of Slurm's variables that are known only once it runs, and then runs its script.

# Scripts calculate with Slurm's ids, so these are numbers.
number_for() {
  set -- "$(printf %s "$1" | cksum)"
  echo $((${1%% *} % 67000000 + 1000))
}

host_of_rank() {
  if [ -n "$BERTH_GANG_DOMAIN" ]; then
    echo "rank-$1.$BERTH_GANG_DOMAIN"
  else
    echo "${BERTH_GANG_LEADER:-localhost}"
  fi
}

SLURM_JOB_ID=$(number_for "${ARMADA_GANG_ID:-$ARMADA_JOB_ID}")
SLURM_NODEID=${BERTH_GANG_RANK:-0}
SLURMD_NODENAME=$(host_of_rank "$SLURM_NODEID")
SLURM_JOB_NODELIST=$(
  rank=0
  while [ "$rank" -lt "${BERTH_GANG_SIZE:-1}" ]; do
    [ "$rank" = 0 ] || printf ,
    host_of_rank "$rank"
    rank=$((rank + 1))
  done | tr -d '\n'
)
export SLURM_JOB_ID SLURM_NODEID SLURMD_NODENAME SLURM_JOB_NODELIST
export SLURM_JOBID="$SLURM_JOB_ID" SLURM_NODELIST="$SLURM_JOB_NODELIST"
export SLURM_PROCID=$((SLURM_NODEID * SLURM_TASKS_PER_NODE)) SLURM_LOCALID=0
export SLURM_SUBMIT_DIR="$PWD" SLURM_CLUSTER_NAME=berth SLURM_TMPDIR="${TMPDIR:-/tmp}"
if [ -n "$BERTH_ARRAY_ID" ]; then
  SLURM_ARRAY_JOB_ID=$(number_for "$BERTH_ARRAY_ID")
  export SLURM_ARRAY_JOB_ID SLURM_ARRAY_TASK_ID="$BERTH_ARRAY_INDEX"
fi

# srun and scontrol lie beside this file.
export PATH="${0%/*}:$PATH"
# A login shell's profile sets PATH anew, and bash reads this after it.
case $2 in -*l*) export BASH_ENV="${BASH_ENV:-${0%/*}/login-path}" ;; esac
[ $$ = 1 ] || exec "$@"

# Kubernetes sends TERM only to a container's first process, where Slurm sends it to all.
"$@" &
script=$!
trap 'is_stopping=yes; kill -TERM -1' TERM
for signal in HUP USR1 USR2 ALRM URG XCPU; do
  # shellcheck disable=SC2064
  trap "kill -s $signal $script" "$signal"
done
while
  wait "$script"
  code=$?
  [ "$code" -gt 128 ] && kill -0 "$script" 2>/dev/null
do :; done
while [ -n "$is_stopping" ] && kill -0 -1 2>/dev/null; do sleep 1; done
exit "$code"
