# What each node's reader.kubeconfig may do. RBAC can't narrow a list by the Secret's type.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootgate-reader
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootgate-reader
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bootgate-reader}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "bootgate:readers"}
