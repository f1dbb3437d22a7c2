# For a parent chart that names this value in its dependency's `condition`.
enabled: true

image:
  # No image is published. Build deploy/Dockerfile, push it, and name it here.
  repository: localhost/bootgate
  tag: ""      # default: the chart's appVersion
  digest: ""   # sha256:..., in place of a tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# in-cluster: serve the cluster that the pods run in.
# cluster-api, kamaji, secrets: serve a fleet, found from this cluster's kubeconfig Secrets.
mode: in-cluster

# For in-cluster only: the name given to `bootgate init --cluster`.
clusterName: default

# For a fleet only.
discovery:
  namespace: ""   # default: all, which needs the right to read every Secret in this cluster
  selector: ""    # a label selector that narrows the mode's own
  key: ""         # the Secret key that holds the kubeconfig; default: the mode's own

tls:
  # Holds tls.crt, tls.key and ca.crt. `bootgate init` prints the command that makes it.
  # Default: the release's full name and "-tls".
  secretName: ""
  certManager:
    # Have cert-manager fill that Secret.
    enabled: false
    # The issuer of callers' certificates too, so it must serve bootgate alone. See deploy/tenant/issuer.yaml.
    issuerRef:
      kind: ClusterIssuer
      name: bootgate
    # Names and addresses besides the Service's own, for callers that are outside the pod network.
    extraDNSNames: []
    extraIPAddresses: []

service:
  type: ClusterIP
  port: 8443
  clusterIP: ""   # fix it for callers that can't resolve Service names, such as kubeadm's API server
  nodePort: 0     # 0 lets Kubernetes choose
  annotations: {}
  loadBalancerClass: ""
  loadBalancerSourceRanges: []
  externalTrafficPolicy: ""   # Local keeps the caller's address in the audit log

# For in-cluster only. Give every API server its admission file first, or joins fail: see docs/join-gate.md.
joinGate:
  # Lets the pods get Nodes, and installs the webhook configuration if its CA is known.
  enabled: false
  # The CA in PEM, as from --set-file joinGate.caBundle=pki/ca.crt. With cert-manager, leave it empty.
  caBundle: ""
  # HOST:PORT, as the user in admission.kubeconfig is named. Default: service.clusterIP, else the Service's name.
  address: ""

# Rules as in a policy file. Running pods follow changes.
policy:
  rules: []
  # - clusters: ["prod:*"]
  #   requireExpiration: true
  #   maxAge: 24h

# SHA-256 fingerprints of client certificates to refuse. Running pods follow changes.
denyCallers: []

# Judge and audit, but grant no token, and deny no request at the join gate.
observe: false

# How long a cache is trusted without contact with its cluster.
maxStaleness: 30s

# How long a review may wait for a cache to recover before it fails. Empty means bootgate's default, 5s.
maxWait: ""

# How long a stopping pod keeps serving while unready. Set it above the time that your load balancer
# takes to stop sending new connections.
shutdownDelaySeconds: 15

metrics:
  # Opens a plain HTTP port that shows cluster names to anything that can reach the pods.
  enabled: false
  port: 9090
  serviceMonitor:
    # For the Prometheus Operator. It opens that port too.
    enabled: false
    interval: 30s
    labels: {}
    # Keeps bootgate's `cluster` label where the target has one of its own.
    honorLabels: false
    relabelings: []
    metricRelabelings: []

# Use "::" in an IPv6 cluster.
bindAddress: 0.0.0.0
containerPort: 8443

replicas: 2
podDisruptionBudget:
  enabled: true

# A limit on CPU would delay reviews in a join storm, so there is none.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 1Gi

# 0 means one for each CPU that the pod may use, which without a CPU limit is all of the node's.
threads: 2

# Set the three IDs to null where the platform assigns them, as OpenShift does.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

# Replaces "bootgate" in the objects' names, and tells apart two copies in one release. Set it only at install.
nameOverride: ""
fullnameOverride: ""
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
# With mode in-cluster and these two empty, pods prefer control-plane nodes, so that they don't depend on the
# workers that need them in order to join.
tolerations: []
affinity: {}
# Default: across nodes and zones, where there is room.
topologySpreadConstraints: []
