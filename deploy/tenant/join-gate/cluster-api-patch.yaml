# What `patch --gate` adds to ../cluster-api-patch.yaml.
spec:
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer:
        extraArgs:
          - {name: admission-control-config-file, value: /etc/kubernetes/bootgate/admission.yaml}
    files:
      - path: /etc/kubernetes/bootgate/admission.kubeconfig
        owner: root:root
        permissions: "0644"
        contentFrom:
          secret: {name: "${CLUSTER_NAME}-bootgate-webhook", key: admission.kubeconfig}
      - path: /etc/kubernetes/bootgate/admission.yaml
        owner: root:root
        permissions: "0644"
        contentFrom:
          secret: {name: "${CLUSTER_NAME}-bootgate-webhook", key: admission-kubeadm.yaml}
