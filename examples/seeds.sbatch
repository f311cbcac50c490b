#!/bin/sh
# A script for Slurm: three tasks, two at a time. On a cluster, add --image.
#   berth submit examples/seeds.sbatch --wait
#SBATCH --job-name=seeds
#SBATCH --array=1-3%2
#SBATCH --cpus-per-task=1
#SBATCH --mem=100M
#SBATCH --time=10:00

srun echo "seed $SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT"
