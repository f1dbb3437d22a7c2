# Quiets bootgate in the audit log of a cluster that it reads. Put these rules first in that cluster's audit policy.
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  # A probe lists a name that no Secret can have, so it reads nothing, whoever sends it.
  - level: None
    verbs: [list]
    userGroups: ["system:authenticated"]
    resources: [{group: "", resources: [secrets], resourceNames: [bootgate_probe]}]
  # A watch can read every Secret, so each keeps one line of its three. A stolen credential still leaves a trace.
  - level: Metadata
    omitStages: [RequestReceived, ResponseComplete]
    verbs: [watch]
    # The static pod.
    userGroups: ["bootgate:readers"]
    resources: [{group: "", resources: [secrets]}]
  - level: Metadata
    omitStages: [RequestReceived, ResponseComplete]
    verbs: [watch]
    users:
      # The chart, as the release bootgate in the namespace bootgate.
      - system:serviceaccount:bootgate:bootgate
      # The kubeconfigs of Cluster API and Kamaji.
      - kubernetes-admin
    resources: [{group: "", resources: [secrets]}]
