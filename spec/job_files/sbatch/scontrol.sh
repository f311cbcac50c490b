#!/bin/sh
# shellcheck shell=sh
# Stands in for the one use of scontrol that scripts need to find their first node.

case "$1 $2" in
  "show hostname" | "show hostnames") echo "${3:-$SLURM_JOB_NODELIST}" | tr , '\n' ;;
  *)
    echo "scontrol: under Berth there is only: scontrol show hostnames" >&2
    exit 1
    ;;
esac
