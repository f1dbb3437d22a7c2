# Sample tokens for deploy/quickstart. They are public, so never give them to a real cluster:
# `bootgate token new` makes one of your own.
apiVersion: v1
kind: Secret
metadata:
  name: bootstrap-token-sample
  namespace: kube-system
type: bootstrap.kubernetes.io/token
stringData:
  description: "A sample that works"
  token-id: "sample"
  token-secret: "0123456789abcdef"
  expiration: "2099-01-01T00:00:00Z"
  usage-bootstrap-authentication: "true"
  usage-bootstrap-signing: "true"
  auth-extra-groups: "system:bootstrappers:kubeadm:default-node-token"
---
apiVersion: v1
kind: Secret
metadata:
  name: bootstrap-token-lapsed
  namespace: kube-system
type: bootstrap.kubernetes.io/token
stringData:
  description: "A sample that has expired"
  token-id: "lapsed"
  token-secret: "fedcba9876543210"
  expiration: "2024-01-01T00:00:00Z"
  usage-bootstrap-authentication: "true"
  usage-bootstrap-signing: "true"
