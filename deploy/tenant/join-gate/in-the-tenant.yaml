# Switches the join gate on. It goes in the tenant cluster, and `patch --print-gate` fills it in.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootgate-nodes
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
# The kubeconfigs of Cluster API and Kamaji are administrators'. Put the user of a narrower one in this group.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootgate-nodes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bootgate-nodes}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "bootgate:readers"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: bootgate
webhooks:
  - name: join-gate.bootgate.internal
    admissionReviewVersions: [v1]
    rules:
      - {apiGroups: [certificates.k8s.io], apiVersions: [v1], resources: [certificatesigningrequests], operations: [CREATE]}
    # A node renews its certificate as itself, so renewals never depend on bootgate.
    matchConditions:
      - name: is-from-a-bootstrap-token
        expression: request.userInfo.username.startsWith('system:bootstrap:')
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 30
    clientConfig:
      url: "${BOOTGATE_URL}/admit"
      caBundle: "${BOOTGATE_CA}"
