# What bootgate needs in a KamajiControlPlane (controlplane.cluster.x-k8s.io), of Kamaji's Cluster API provider.
# The `patch` script adds these entries to the lists that the object has. A plain merge patch would replace those lists.
spec:
  apiServer:
    extraArgs:
      - --authentication-token-webhook-config-file=/etc/bootgate/webhook.kubeconfig
      - --authentication-token-webhook-version=v1
      - --authentication-token-webhook-cache-ttl=0s
      - --enable-bootstrap-token-auth=false
    extraVolumeMounts:
      - {name: bootgate, mountPath: /etc/bootgate, readOnly: true}
  deployment:
    extraVolumes:
      - name: bootgate
        projected:
          sources:
            - secret: {name: "${CLUSTER_NAME}-bootgate-client"}
            - secret: {name: "${CLUSTER_NAME}-bootgate-webhook"}
