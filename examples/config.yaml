# A server's configuration. Every key is optional; docs/configuration.md lists them all.
#   berth config check examples/config.yaml
#   berth up --data ./demo-data --nodes examples/nodes.yaml --config examples/config.yaml
scheduling:
  # A job that fits both pools goes to the first.
  pools:
    - name: cpu
    - name: gpu
  priorityClasses:
    armada-default: {priority: 1000, preemptible: false}
    armada-preemptible: {priority: 1000, preemptible: true}
    urgent: {priority: 2000, preemptible: false}
  retryPolicy:
    enabled: true
    globalMaxRetries: 5
