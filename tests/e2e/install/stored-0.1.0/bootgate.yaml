# Written to /etc/kubernetes/manifests by bootgate-node, which sets the image and the port.
apiVersion: v1
kind: Pod
metadata:
  name: bootgate
  namespace: kube-system
  labels:
    app.kubernetes.io/name: bootgate
    tier: control-plane
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  # The kubelet reads the number, and can't look a class up for a static pod.
  priority: 2000001000
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: bootgate
      image: "registry.example.com/bootgate:0.1.0"
      args:
        - serve
        - --listen=127.0.0.1:10443
        - --tls-cert-file=/etc/bootgate/server.crt
        - --tls-private-key-file=/etc/bootgate/server.key
        - --client-ca-file=/etc/bootgate/ca.crt
        - --kubeconfig=/etc/bootgate/reader.kubeconfig
        - --threads=4
        - --policy=/etc/bootgate/policy.yaml  # ours
        - "--deny-callers"
        - /etc/bootgate/deny.txt
      readinessProbe:
        httpGet: {host: 127.0.0.1, port: 10443, path: /readyz, scheme: HTTPS}
        timeoutSeconds: 5
      livenessProbe:
        httpGet: {host: 127.0.0.1, port: 10443, path: /livez, scheme: HTTPS}
        timeoutSeconds: 5
        failureThreshold: 6
      resources:
        requests: {cpu: 25m, memory: 32Mi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: files, mountPath: /etc/bootgate, readOnly: true}
  volumes:
    # The folder and not its files, so that the pod sees them renewed.
    - name: files
      hostPath: {path: /etc/kubernetes/bootgate/pod, type: Directory}
