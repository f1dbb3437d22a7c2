# What bootgate needs in a TenantControlPlane (kamaji.clastix.io/v1alpha1).
# The `patch` script adds these entries to the lists that the object has. A plain merge patch would replace those lists.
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
