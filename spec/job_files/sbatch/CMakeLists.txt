# The stand-ins for Slurm that travel with every sbatch script.
berth_embed(berth_slurm_scripts slurm_job.sh srun.sh scontrol.sh)
target_link_libraries(berth_spec PRIVATE berth_slurm_scripts)
