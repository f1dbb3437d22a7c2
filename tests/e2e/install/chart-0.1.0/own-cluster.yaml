# Values, and then the objects that the chart 0.1.0 made of them for the release `site`.
clusterName: east
service: {clusterIP: 10.96.0.20}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: site-bootgate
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
  name: site-bootgate
  namespace: bootgate
  labels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site, app.kubernetes.io/version: 0.1.0, app.kubernetes.io/managed-by: Helm,
    helm.sh/chart: bootgate-0.1.0}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootgate:site-bootgate
  namespace: kube-system
  labels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site, app.kubernetes.io/version: 0.1.0, app.kubernetes.io/managed-by: Helm,
    helm.sh/chart: bootgate-0.1.0}
rules:
- apiGroups: ['']
  resources: [secrets]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootgate:site-bootgate
  namespace: kube-system
  labels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site, app.kubernetes.io/version: 0.1.0, app.kubernetes.io/managed-by: Helm,
    helm.sh/chart: bootgate-0.1.0}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: 'bootgate:site-bootgate'}
subjects:
- {kind: ServiceAccount, name: site-bootgate, namespace: bootgate}
---
apiVersion: v1
kind: Service
metadata:
  name: site-bootgate
  namespace: bootgate
  labels: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site, app.kubernetes.io/version: 0.1.0, app.kubernetes.io/managed-by: Helm,
    helm.sh/chart: bootgate-0.1.0}
spec:
  type: ClusterIP
  clusterIP: 10.96.0.20
  selector: {app.kubernetes.io/name: bootgate, app.kubernetes.io/instance: site}
  ports:
  - {name: https, port: 8443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: site-bootgate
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
      serviceAccountName: site-bootgate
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
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference:
              matchExpressions:
              - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      containers:
      - name: bootgate
        image: localhost/bootgate:0.1.0
        imagePullPolicy: IfNotPresent
        args: [serve, '--listen=0.0.0.0:8443', --tls-cert-file=/etc/bootgate/tls/tls.crt, --tls-private-key-file=/etc/bootgate/tls/tls.key,
          --client-ca-file=/etc/bootgate/tls/ca.crt, --max-staleness=30s, --shutdown-delay=15s, --in-cluster=east, --threads=2]
        ports:
        - {name: https, containerPort: 8443}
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
      volumes:
      - name: tls
        secret: {secretName: site-bootgate-tls, defaultMode: 288}
