# A lab of two departments, for the 16 GPUs of nodes.yaml. docs/teams.md goes through it:
#   berth queue create -f examples/lab.yaml
kind: Queue
name: research
guarantees: [{resource: nvidia.com/gpu, amount: "12"}]
budgets: [{resource: nvidia.com/gpu, hours: 5000, per: month}]
userLimits: [{resource: nvidia.com/gpu, amount: "12"}]
shareByUser: true
permissions:
  - subjects: [{kind: Group, name: research}]
    verbs: [submit, watch, cancel_own, reprioritize_own]
---
kind: Queue
name: vision
parent: research
guarantees: [{resource: nvidia.com/gpu, amount: "8"}]
---
kind: Queue
name: language
parent: research
---
kind: Queue
name: teaching
priorityFactor: 2
guarantees: [{resource: nvidia.com/gpu, amount: "4"}]
allowedClasses: [armada-default, armada-preemptible]
---
kind: Queue
name: courses
parent: teaching
