# A merge patch for a TenantControlPlane (kamaji.clastix.io/v1alpha1). Fill in CLUSTER_NAME with envsubst.
# A merge patch replaces lists: if the object already has any of these three, add its entries here.
spec:
  controlPlane:
    deployment:
      extraArgs:
        apiServer:
          - --authentication-token-webhook-config-file=/etc/bootgate/webhook.kubeconfig
          - --authentication-token-webhook-version=v1
          - --authentication-token-webhook-cache-ttl=0s
          - --enable-bootstrap-token-auth=false
      additionalVolumes:
        - name: bootgate
          projected:
            sources:
              - secret: {name: "${CLUSTER_NAME}-bootgate-client"}
              - secret: {name: "${CLUSTER_NAME}-bootgate-webhook"}
      additionalVolumeMounts:
        apiServer:
          - {name: bootgate, mountPath: /etc/bootgate, readOnly: true}
