# Values, and then the objects that the chart 0.1.0 made of them for the release `site`.
mode: cluster-api
discovery: {selector: shard=a}
image: {repository: registry.example.com/bootgate}
service: {type: LoadBalancer}
tls:
  certManager:
    enabled: true
    extraDNSNames: [bootgate.example.com]
policy:
  rules:
  - clusters: ['prod:*']
    maxAge: 24h
denyCallers: [abababababababababababababababababababababababababababababababab]
observe: true
bindAddress: '::'
fullnameOverride: gate
metrics:
  serviceMonitor: {enabled: true}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gate
  namespace: bootgate
  labels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site, app.kubernetes.io/version: 0.1.0, app.kubernetes.io/managed-by: Helm,
    helm.sh/chart: bootgate-0.1.0}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gate
  namespace: bootgate
  labels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site, app.kubernetes.io/version: 0.1.0, app.kubernetes.io/managed-by: Helm,
    helm.sh/chart: bootgate-0.1.0}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gate
  namespace: bootgate
  labels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site, app.kubernetes.io/version: 0.1.0, app.kubernetes.io/managed-by: Helm,
    helm.sh/chart: bootgate-0.1.0}
data: {policy.yaml: "rules:\n- clusters:\n  - prod:*\n  maxAge: 24h\n", deny-callers: 'abababababababababababababababababababababababababababababababab

    '}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootgate:gate
  labels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site, app.kubernetes.io/version: 0.1.0, app.kubernetes.io/managed-by: Helm,
    helm.sh/chart: bootgate-0.1.0}
rules:
- apiGroups: ['']
  resources: [secrets]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootgate:gate
  labels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site, app.kubernetes.io/version: 0.1.0, app.kubernetes.io/managed-by: Helm,
    helm.sh/chart: bootgate-0.1.0}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'bootgate:gate'}
subjects:
- {kind: ServiceAccount, name: gate, namespace: bootgate}
---
apiVersion: v1
kind: Service
metadata:
  name: gate-metrics
  namespace: bootgate
  labels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site, app.kubernetes.io/version: 0.1.0, app.kubernetes.io/managed-by: Helm,
    helm.sh/chart: bootgate-0.1.0, app.kubernetes.io/component: metrics}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site}
  ports:
  - {name: metrics, port: 9090, targetPort: metrics}
---
apiVersion: v1
kind: Service
metadata:
  name: gate
  namespace: bootgate
  labels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site, app.kubernetes.io/version: 0.1.0, app.kubernetes.io/managed-by: Helm,
    helm.sh/chart: bootgate-0.1.0}
spec:
  type: LoadBalancer
  selector: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site}
  ports:
  - {name: https, port: 8443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gate
  namespace: bootgate
  labels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site, app.kubernetes.io/version: 0.1.0, app.kubernetes.io/managed-by: Helm,
    helm.sh/chart: bootgate-0.1.0}
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site}
  template:
    metadata:
      labels: {app.kubernetes.io/instance: site, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: bootgate, app.kubernetes.io/version: 0.1.0,
        helm.sh/chart: bootgate-0.1.0}
    spec:
      serviceAccountName: gate
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 65532
        runAsGroup: 65532
        runAsUser: 65532
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site}
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site}
      containers:
      - name: bootgate
        image: registry.example.com/bootgate:0.1.0
        imagePullPolicy: IfNotPresent
        args: [serve, '--listen=[::]:8443', --tls-cert-file=/etc/bootgate/tls/tls.crt, --tls-private-key-file=/etc/bootgate/tls/tls.key,
          --client-ca-file=/etc/bootgate/tls/ca.crt, --max-staleness=30s, --shutdown-delay=15s, --discover=cluster-api, --discover-selector=shard=a,
          --threads=2, --policy=/etc/bootgate/config/policy.yaml, --deny-callers=/etc/bootgate/config/deny-callers, --observe,
          '--metrics-listen=[::]:9090']
        ports:
        - {name: https, containerPort: 8443}
        - {name: metrics, containerPort: 9090}
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
          periodSeconds: 2
          timeoutSeconds: 2
        livenessProbe:
          httpGet: {path: /livez, port: https, scheme: HTTPS}
          timeoutSeconds: 5
          failureThreshold: 6
        terminationMessagePolicy: FallbackToLogsOnError
        resources:
          limits: {memory: 1Gi}
          requests: {cpu: 50m, memory: 64Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: tls, mountPath: /etc/bootgate/tls, readOnly: true}
        - {name: config, mountPath: /etc/bootgate/config, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: gate-tls, defaultMode: 288}
      - name: config
        configMap: {name: gate}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: gate
  namespace: bootgate
  labels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site, app.kubernetes.io/version: 0.1.0, app.kubernetes.io/managed-by: Helm,
    helm.sh/chart: bootgate-0.1.0}
spec:
  secretName: gate-tls
  issuerRef: {kind: ClusterIssuer, name: bootgate}
  commonName: bootgate server
  dnsNames: [gate.bootgate.svc, localhost, bootgate.example.com]
  ipAddresses: [127.0.0.1]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  duration: 4320h
  renewBefore: 1440h
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: gate
  namespace: bootgate
  labels: {app.kubernetes.io/instance: site, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: bootgate, app.kubernetes.io/version: 0.1.0,
    helm.sh/chart: bootgate-0.1.0}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site, app.kubernetes.io/component: metrics}
  endpoints:
  - {port: metrics, interval: 30s}
