# Two queues. When both want a whole pool, production gets two thirds of it:
#   berth queue create -f examples/queues.yaml
apiVersion: armadaproject.io/v1beta1
kind: Queue
name: production
priorityFactor: 1
defaultNamespace: production
allowedNamespaces: [production]
permissions:
  - subjects: [{kind: Group, name: platform}]
    verbs: [submit, cancel, preempt, reprioritize, watch]
---
apiVersion: armadaproject.io/v1beta1
kind: Queue
name: research
priorityFactor: 2
limits:
  - {resource: nvidia.com/gpu, amount: "8"}
permissions:
  - subjects: [{kind: Group, name: research}]
    verbs: [submit, cancel, reprioritize, watch]
