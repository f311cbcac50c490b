#!/bin/sh
# shellcheck shell=sh
# Stands in for srun. The script runs on every node, so this starts only this node's tasks.

tasks=
nodes=
per_node=
host=
mpi=none
while [ $# -gt 0 ]; do
  case $1 in
    --) shift && break ;;
    # These take no value. The first row would change nothing.
    -u | --unbuffered | --overlap | --exact | -v | --verbose | -Q | --quiet | -l | --label | --no-container-mount-home)
      shift && continue
      ;;
    -K* | -[EHOXZks] | --kill-on-bad-exit | --exclusive | --overcommit | --oversubscribe | --pty | \
      --no-kill | --preserve-env | --multi-prog | --container-writable | --container-remap-root | \
      --no-container-* | --container-mount-home | --container-entrypoint | --whole | --spread-job)
      echo "srun: Berth does not honour $1" >&2 && shift && continue
      ;;
    --*=*) option=${1%%=*} value=${1#*=} ;;
    --* | -?) option=$1 value=$2 && shift ;;
    -*) value=${1#-?} && option=${1%"$value"} ;;
    *) break ;;
  esac
  [ $# = 0 ] || shift
  case $option in
    -n | --ntasks) tasks=$value ;;
    -N | --nodes) nodes=${value%%-*} ;;
    --ntasks-per-node | --tasks-per-node) per_node=$value ;;
    --mpi) mpi=$value ;;
    --jobid | -J | --job-name) ;;
    -w | --nodelist) host=$value ;;
    *) [ "$option $value" = "--export ALL" ] || echo "srun: Berth does not honour $option $value" >&2 ;;
  esac
done
if [ $# = 0 ]; then
  echo "srun: give a command" >&2
  exit 1
fi

: "${per_node:=$([ -n "$tasks" ] || echo "$SLURM_TASKS_PER_NODE")}"
if [ -z "$tasks$nodes" ] && [ "$per_node" = "$SLURM_TASKS_PER_NODE" ]; then tasks=$SLURM_NTASKS; fi
: "${nodes:=$SLURM_JOB_NUM_NODES}"
: "${tasks:=$((nodes * per_node))}"
: "${per_node:=$(((tasks + nodes - 1) / nodes))}"
# Scripts ask so for their first node's address, and every node needs the answer.
if [ "$tasks $1" = "1 hostname" ] && [ "$SLURM_JOB_NUM_NODES" != 1 ]; then
  echo "${host:-${SLURM_JOB_NODELIST%%,*}}"
  exit 0
fi
[ -z "$host" ] || echo "srun: Berth does not honour --nodelist $host" >&2
if [ "$mpi" != none ] && [ "$tasks" != 1 ]; then
  echo "srun: Berth offers no $mpi, so the tasks would each run alone; on one node, use mpirun" >&2
  exit 1
fi
export SLURM_NTASKS="$tasks" SLURM_NPROCS="$tasks" SLURM_STEP_ID=0 SLURM_STEP_NODELIST="$SLURM_JOB_NODELIST"

# Programs that find RANK trust it over SLURM_PROCID, so it must count tasks here, not nodes.
counts_tasks=
if [ -n "$RANK" ] && [ "$RANK/$WORLD_SIZE" = "$BERTH_GANG_RANK/$BERTH_GANG_SIZE" ]; then counts_tasks=yes; fi

pids=
local_id=0
rank=$((SLURM_NODEID * per_node))
# A command in the background would otherwise lose its input.
exec 3<&0
while [ "$local_id" -lt "$per_node" ] && [ "$rank" -lt "$tasks" ]; do
  [ -z "$counts_tasks" ] || export RANK="$rank" WORLD_SIZE="$tasks" LOCAL_RANK="$local_id"
  SLURM_LOCALID=$local_id SLURM_PROCID=$rank "$@" <&3 3<&- &
  pids="$pids $!"
  local_id=$((local_id + 1))
  rank=$((rank + 1))
done

# shellcheck disable=SC2086
pass_on() { kill -s "$1" $pids 2>/dev/null; }
for signal in HUP TERM USR1 USR2; do
  # shellcheck disable=SC2064
  trap "pass_on $signal" "$signal"
done
if [ -n "$BERTH_SRUN_SIGNAL" ] && [ -n "$pids" ]; then
  delay=$((BERTH_SIGNAL_AT - $(date +%s)))
  (sleep "$delay" && pass_on "$BERTH_SRUN_SIGNAL") >/dev/null 2>&1 &
  timer=$!
fi

worst=0
for pid in $pids; do
  # A signal that is passed on also cuts the wait short.
  while
    wait "$pid"
    code=$?
    [ "$code" -gt 128 ] && kill -0 "$pid" 2>/dev/null
  do :; done
  [ "$code" -le "$worst" ] || worst=$code
done
[ -z "$timer" ] || kill "$timer" 2>/dev/null
exit "$worst"
