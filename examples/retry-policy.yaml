# Retries a failed job twice. It takes effect on a server that is configured as in config.yaml:
#   berth retry-policy create -f examples/retry-policy.yaml
#   berth queue update default --retry-policies patient
apiVersion: armadaproject.io/v1beta1
kind: RetryPolicy
name: patient
retryLimit: 2
defaultAction: RETRY_ACTION_RETRY
rules:
  - action: RETRY_ACTION_RETRY
    onCategory: oom
    mutate:
      resources:
        memory: {factor: 1.5}
