# What bootgate needs in a KubeadmControlPlane (controlplane.cluster.x-k8s.io/v1beta2).
# The `patch` script adds these entries to the lists that the object has. A plain merge patch would replace those lists.
spec:
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer:
        extraArgs:
          - {name: authentication-token-webhook-config-file, value: /etc/kubernetes/bootgate/webhook.kubeconfig}
          - {name: authentication-token-webhook-version, value: v1}
          - {name: authentication-token-webhook-cache-ttl, value: 0s}
          - {name: enable-bootstrap-token-auth, value: "false"}
        extraVolumes:
          - name: bootgate
            hostPath: /etc/kubernetes/bootgate
            mountPath: /etc/kubernetes/bootgate
            readOnly: true
            pathType: Directory
    files:
      - path: /etc/kubernetes/bootgate/webhook.kubeconfig
        owner: root:root
        permissions: "0644"
        contentFrom:
          secret: {name: "${CLUSTER_NAME}-bootgate-webhook", key: webhook.kubeconfig}
      - path: /etc/kubernetes/bootgate/ca.crt
        owner: root:root
        permissions: "0644"
        contentFrom:
          secret: {name: "${CLUSTER_NAME}-bootgate-client", key: ca.crt}
      - path: /etc/kubernetes/bootgate/tls.crt
        owner: root:root
        permissions: "0644"
        contentFrom:
          secret: {name: "${CLUSTER_NAME}-bootgate-client", key: tls.crt}
      - path: /etc/kubernetes/bootgate/tls.key
        owner: root:root
        permissions: "0600"
        contentFrom:
          secret: {name: "${CLUSTER_NAME}-bootgate-client", key: tls.key}
