# docs/helm.md explains these. values.schema.json refuses any other key.

image:
  # Build it from docker/Dockerfile, and push it where your clusters can pull it.
  repository: berth
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

log:
  level: info
  format: json

server:
  enabled: true
  # One leads. Any of them answers any call.
  replicas: 2
  # "::" in a cluster with IPv6.
  listenAddress: 0.0.0.0

  database:
    # A Secret that holds the URL of a Postgres database. Without one, the chart runs a single
    # Postgres for trials, whose data goes with the release.
    existingSecret: ""
    key: url
    # Another key of that Secret, with the URL of a standby that answers lists and reports.
    readKey: ""
    trial:
      image: postgres:17
      size: 10Gi
      storageClass: ""
      resources:
        requests: {cpu: 250m, memory: 512Mi}
        limits: {memory: 2Gi}

  # Users who sign in by password. Each gets a generated one, unless it names an `existingSecret`
  # with the key `password`. The group berth-admins has every permission but execute_jobs.
  users:
    admin:
      groups: [berth-admins]

  # The executors of other clusters, by name, such as `west: {}`. Passwords are as for users.
  executors: {}

  # By name, with the keys of `berth queue create -f`. Taking one out does not delete it.
  queues:
    default: {}
  retryPolicies: {}

  # The server's configuration file, to which the chart adds the above.
  config: {}
  # Restarts the servers for a change that they could reload, so that a rollout fails if they
  # refuse it.
  restartOnConfigChange: false

  tls:
    enabled: true
    # A Secret with tls.crt, tls.key and ca.crt, valid for NAME.NAMESPACE.svc. Without one, the
    # chart makes an authority and a certificate.
    existingSecret: ""
    # More names or addresses for the certificate that the chart makes.
    hosts: []

  service:
    type: ClusterIP
    annotations: {}
    grpcPort: 50051
    httpPort: 8080

  # Each is made if it has a host.
  ingress:
    className: ""
    web: {host: "", tlsSecret: "", annotations: {}}
    grpc: {host: "", tlsSecret: "", annotations: {}}

  disruptionBudget:
    enabled: true
    maxUnavailable: 1

  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 4Gi}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  # If empty, replicas prefer different nodes.
  affinity: {}

executor:
  enabled: true
  # The cluster's name, which no other executor may have.
  name: local
  backend: kubernetes
  # For nodes without the label armadaproject.io/pool.
  pool: default
  # Where jobs may run. They must exist. An empty list allows all, the release's own included.
  namespaces: [default]
  # Creates each job's objects as its submitter.
  impersonate: false
  # For `berth exec` and `berth port-forward`, which users also need a permission for.
  allowExec: false
  # Lets Armada's Binoculars API mark nodes unschedulable. `berth cordon` does not need it.
  cordonNodes: false
  # How jobs get parts of a GPU: none, dra or hami.
  gpuSharing: none
  # For GPUs that nodes offer through DRA. Empty means gpu.nvidia.com.
  dra:
    driver: ""
    deviceClass: ""
  # The nodes that the cluster's autoscaler can add. docs/autoscaling.md gives the keys.
  autoscaling:
    templates: []
    # One that exists, for placeholders. Empty creates <the release's namespace>-placeholders.
    namespace: ""
    image: ""
    provisioningClass: ""
  # Where GPU use is measured: the DCGM exporter's pods, such as those in gpu-operator, or its pages.
  dcgm:
    namespace: ""
    selector: app=nvidia-dcgm-exporter
    urls: []

  # For a server that another release runs: its HOST:PORT, and a Secret with the keys `password`
  # and, if `tls` is privateAuthority, `ca.crt`.
  server: ""
  existingSecret: ""
  # privateAuthority, publicAuthority or none.
  tls: privateAuthority

  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 2Gi}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

priorityClasses:
  # For Berth's own pods, so that jobs cannot crowd them out. With `create: false`, `name` is a
  # class that exists, or empty for none.
  system: {create: true, name: "", value: 1000000}
  # If named, the server gives it to every job's pod, and an executor's release creates it. Use the
  # same name in every release.
  jobs: {create: true, name: "", value: 0}

# For the server, the executor and the job that creates queues.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

networkPolicy:
  enabled: true
  # The peers that may reach the server, besides the release's own pods. Empty allows any.
  from: []

monitoring:
  # These two need the Prometheus operator.
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  alerts: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
