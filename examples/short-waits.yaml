# The policy that we recommend for short waits. docs/scheduling.md says what it gives up.
#   berth simulate --jobs history.swf --config examples/short-waits.yaml
scheduling:
  # Short and small jobs go first, but none passes a job that has waited for two days.
  jobOrder: cheapestFirst
  maxOvertaking: 48h
  # Lengths come from each user's earlier jobs. Only a time limit ever ends a job.
  useLearnedRunTimes: always
