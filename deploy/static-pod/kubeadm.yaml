# Add these entries to your own ClusterConfiguration. There they survive upgrades and reach nodes that join.
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
apiServer:
  extraArgs:
    # For the join gate. If you have this flag already, keep it, and add the plugin in this file to yours.
    - {name: admission-control-config-file, value: /etc/kubernetes/bootgate/admission.yaml}
    # For bootgate to authenticate tokens. The gate works without the other four.
    - {name: authentication-token-webhook-config-file, value: /etc/kubernetes/bootgate/webhook.kubeconfig}
    - {name: authentication-token-webhook-version, value: v1}
    - {name: authentication-token-webhook-cache-ttl, value: 0s}
    # In a running cluster, add this one last, once `bootgate doctor` passes on every control-plane node.
    - {name: enable-bootstrap-token-auth, value: "false"}
  extraVolumes:
    - name: bootgate
      hostPath: /etc/kubernetes/bootgate/pki/clusters/default
      mountPath: /etc/kubernetes/bootgate
      readOnly: true
      pathType: Directory
