# The values.yaml of the chart 0.1.0.
image: {repository: localhost/bootgate, tag: '', digest: '', pullPolicy: IfNotPresent}
imagePullSecrets: []
mode: in-cluster
clusterName: default
discovery: {namespace: '', selector: '', key: ''}
tls:
  secretName: ''
  certManager:
    enabled: false
    issuerRef: {kind: ClusterIssuer, name: bootgate}
    extraDNSNames: []
    extraIPAddresses: []
service:
  type: ClusterIP
  port: 8443
  clusterIP: ''
  nodePort: 0
  annotations: {}
  loadBalancerClass: ''
  loadBalancerSourceRanges: []
  externalTrafficPolicy: ''
policy:
  rules: []
denyCallers: []
observe: false
maxStaleness: 30s
shutdownDelaySeconds: 15
metrics:
  enabled: false
  port: 9090
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
bindAddress: 0.0.0.0
containerPort: 8443
replicas: 2
podDisruptionBudget: {enabled: true}
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 1Gi}
threads: 2
podSecurityContext: {runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
fullnameOverride: ''
podAnnotations: {}
podLabels: {}
priorityClassName: ''
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
