# One tenant's certificate and webhook kubeconfig. Fill in with envsubst:
# NAMESPACE and CLUSTER_NAME of the tenant, and BOOTGATE_ADDRESS as HOST:PORT.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: "${CLUSTER_NAME}-bootgate-client"
  namespace: "${NAMESPACE}"
  # Without this label, `clusterctl move` leaves an object behind, and the next control-plane machine can't be made.
  labels: {clusterctl.cluster.x-k8s.io/move: ""}
spec:
  secretName: "${CLUSTER_NAME}-bootgate-client"
  secretTemplate:
    labels: {clusterctl.cluster.x-k8s.io/move: ""}
  issuerRef: {kind: ClusterIssuer, name: bootgate}
  commonName: bootgate cluster
  uris: ["bootgate://clusters/${NAMESPACE}:${CLUSTER_NAME}"]
  usages: [digital signature, client auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  # Cluster API copies the certificate to a machine once. With 400 days always left, that copy outlasts
  # the machine's own one-year kubeadm certificates.
  duration: 17520h
  renewBefore: 9600h
---
# It holds no secret, but Cluster API reads files from Secrets only.
apiVersion: v1
kind: Secret
metadata:
  name: "${CLUSTER_NAME}-bootgate-webhook"
  namespace: "${NAMESPACE}"
  labels: {clusterctl.cluster.x-k8s.io/move: ""}
stringData:
  webhook.kubeconfig: |
    apiVersion: v1
    kind: Config
    clusters:
      - name: bootgate
        cluster:
          server: "https://${BOOTGATE_ADDRESS}/clusters/${NAMESPACE}:${CLUSTER_NAME}/authenticate"
          certificate-authority: ca.crt
    users:
      - name: kube-apiserver
        user:
          client-certificate: tls.crt
          client-key: tls.key
    contexts:
      - name: bootgate
        context: {cluster: bootgate, user: kube-apiserver}
    current-context: bootgate
  # The rest is used only after `patch --gate`.
  # Add no current-context: every other admission webhook would be shown this certificate.
  admission.kubeconfig: |
    apiVersion: v1
    kind: Config
    users:
      - name: "${BOOTGATE_ADDRESS}"
        user:
          client-certificate: tls.crt
          client-key: tls.key
  # An API server takes only an absolute path here, and the two providers mount the files in different places.
  admission-kubeadm.yaml: |
    apiVersion: apiserver.config.k8s.io/v1
    kind: AdmissionConfiguration
    plugins:
      - name: ValidatingAdmissionWebhook
        configuration:
          apiVersion: apiserver.config.k8s.io/v1
          kind: WebhookAdmissionConfiguration
          kubeConfigFile: /etc/kubernetes/bootgate/admission.kubeconfig
  admission-kamaji.yaml: |
    apiVersion: apiserver.config.k8s.io/v1
    kind: AdmissionConfiguration
    plugins:
      - name: ValidatingAdmissionWebhook
        configuration:
          apiVersion: apiserver.config.k8s.io/v1
          kind: WebhookAdmissionConfiguration
          kubeConfigFile: /etc/bootgate/admission.kubeconfig
