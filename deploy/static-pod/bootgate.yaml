# Written to /etc/kubernetes/manifests by bootgate-node, which sets the image and the port.
# Upgrades replace this file. Put further flags in /etc/kubernetes/bootgate/flags, and stage again.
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
    # Any process of this user could listen on the shared port, and many images run as 65532.
    runAsUser: 65529
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: bootgate
      image: "localhost/bootgate"
      args:
        - serve
        - --listen=127.0.0.1:10443
        - --tls-cert-file=/etc/bootgate/server.crt
        - --tls-private-key-file=/etc/bootgate/server.key
        - --client-ca-file=/etc/bootgate/ca.crt
        - --kubeconfig=/etc/bootgate/reader.kubeconfig
        - --share-port
        - --shutdown-delay=2s
        - --threads=2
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
