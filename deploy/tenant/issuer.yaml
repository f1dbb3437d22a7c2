# bootgate's own CA, kept by cert-manager. Apply once to the management cluster.
# Whoever may create a Certificate or CertificateRequest for this issuer can take any bootgate identity.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: bootgate-self-signed
  namespace: cert-manager
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: bootgate-ca
  # A ClusterIssuer reads its Secret from cert-manager's own namespace.
  namespace: cert-manager
spec:
  secretName: bootgate-ca
  issuerRef: {kind: Issuer, name: bootgate-self-signed}
  isCA: true
  commonName: bootgate CA
  # Keeping the key keeps every issued certificate valid when this one is renewed.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  duration: 87600h
---
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata:
  name: bootgate
spec:
  ca:
    secretName: bootgate-ca
