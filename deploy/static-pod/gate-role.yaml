# The join gate reads the Node whose name a token asks for.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootgate-join-gate
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootgate-join-gate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bootgate-join-gate}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "bootgate:readers"}
