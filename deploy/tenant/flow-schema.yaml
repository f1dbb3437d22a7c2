# Keeps room for bootgate's reads while an API server is overloaded. Apply it to each cluster that bootgate reads.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: bootgate
spec:
  type: Limited
  limited:
    # About 2% of the API server's seats. An open watch holds none.
    nominalConcurrencyShares: 5
    lendablePercent: 0
    limitResponse:
      type: Queue
      queuing: {queues: 16, handSize: 4, queueLengthLimit: 50}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: bootgate
spec:
  priorityLevelConfiguration: {name: bootgate}
  # Ahead of the built-in schemas for service accounts and for all other users.
  matchingPrecedence: 700
  distinguisherMethod: {type: ByUser}
  rules:
    # If bootgate reads as someone else, add that user. `kubectl auth whoami` with bootgate's kubeconfig names it.
    # Cluster API's kubeconfigs need no entry: they are in system:masters, which is never throttled.
    - subjects:
        # The static pod.
        - {kind: Group, group: {name: "bootgate:readers"}}
        # The chart, as the release bootgate in the namespace bootgate.
        - {kind: ServiceAccount, serviceAccount: {namespace: bootgate, name: bootgate}}
        # Kamaji's kubeconfigs.
        - {kind: User, user: {name: kubernetes-admin}}
      resourceRules:
        - {verbs: [list, watch], apiGroups: [""], resources: [secrets], namespaces: ["*"], clusterScope: true}
        # The join gate.
        - {verbs: [get], apiGroups: [""], resources: [nodes], clusterScope: true}
