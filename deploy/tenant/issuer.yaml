# bootgate's own CA, kept by cert-manager. Apply once to the management cluster, which needs Kubernetes 1.30 or later.
# Whoever gets a server certificate from this CA can administer every tenant, so the policies that guard it come first.
# If yours differ, change bootgate's namespace and cert-manager's service account, each marked EDIT.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bootgate-certificates
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [cert-manager.io], apiVersions: ["*"], resources: [certificates], operations: [CREATE, UPDATE]}
  # No user is exempt. cert-manager itself makes Certificates from the annotations of anyone's Ingress or Gateway.
  matchConditions:
    - name: names-the-issuer
      expression: object.spec.issuerRef.name == 'bootgate' && object.spec.issuerRef.?kind.orValue('') == 'ClusterIssuer'
    - name: is-outside-bootgates-namespace
      expression: request.namespace != 'bootgate'  # EDIT
    - name: asks-for-something-new
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    # Listing what is allowed also refuses the fields that cert-manager has yet to add.
    - name: refusedFields
      expression: >-
        dyn(object.spec).filter(field, !(field in [
          'issuerRef', 'uris', 'usages', 'isCA', 'commonName', 'privateKey', 'signatureAlgorithm',
          'duration', 'renewBefore', 'renewBeforePercentage', 'renewal', 'revisionHistoryLimit',
          'secretName', 'secretTemplate', 'keystores', 'additionalOutputFormats']))
  validations:
    - expression: size(variables.refusedFields) == 0
      messageExpression: "'a tenant of bootgate may not set spec.' + variables.refusedFields[0]"
    - expression: "!object.spec.?isCA.orValue(false)"
      message: a tenant of bootgate may not set spec.isCA
    # A certificate with no extended usage would be good for a server too.
    - expression: >-
        has(object.spec.usages) && 'client auth' in object.spec.usages &&
        object.spec.usages.all(usage, usage in ['client auth', 'digital signature', 'key encipherment'])
      message: spec.usages must have client auth, and may add only digital signature and key encipherment
    - expression: >-
        has(object.spec.uris) && size(object.spec.uris) == 1 &&
        object.spec.uris[0].matches('^bootgate://clusters/' + request.namespace + ':[a-z0-9][a-z0-9.-]*$')
      messageExpression: "'spec.uris must be one URI, bootgate://clusters/' + request.namespace + ':NAME'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bootgate-certificates
spec: {policyName: bootgate-certificates, validationActions: [Deny]}
---
# A policy can't read the names inside a signing request. So only cert-manager may make one, from a Certificate.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bootgate-certificate-requests
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [cert-manager.io]
        apiVersions: ["*"]
        resources: [certificaterequests]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: names-the-issuer
      expression: object.spec.issuerRef.name == 'bootgate' && object.spec.issuerRef.?kind.orValue('') == 'ClusterIssuer'
    - name: asks-for-something-new
      expression: oldObject == null || object.spec != oldObject.spec
  validations:
    # Not its whole namespace: the CSI driver runs there too, and asks for whatever a pod tells it to.
    - expression: request.userInfo.username == 'system:serviceaccount:cert-manager:cert-manager'  # EDIT
      messageExpression: >-
        'only cert-manager may send a request to the ClusterIssuer bootgate, not ' + request.userInfo.username +
        '; create a Certificate'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bootgate-certificate-requests
spec: {policyName: bootgate-certificate-requests, validationActions: [Deny]}
---
# cert-manager can be set to sign Kubernetes' own requests too. Their spec never changes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bootgate-signing-requests
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [certificates.k8s.io], apiVersions: ["*"], resources: [certificatesigningrequests], operations: [CREATE]}
  validations:
    - expression: object.spec.signerName != 'clusterissuers.cert-manager.io/bootgate'
      message: the ClusterIssuer bootgate signs no CertificateSigningRequest; create a Certificate
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bootgate-signing-requests
spec: {policyName: bootgate-signing-requests, validationActions: [Deny]}
---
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
