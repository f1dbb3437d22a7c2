# The certificate for `bootgate status`, `tokens` and `explain`.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: bootgate-operator
  namespace: bootgate
spec:
  secretName: bootgate-operator
  issuerRef: {kind: ClusterIssuer, name: bootgate}
  commonName: bootgate operator
  uris: ["bootgate://operator"]
  usages: [digital signature, client auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  duration: 4320h
  renewBefore: 1440h
