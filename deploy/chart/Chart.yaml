apiVersion: v2
name: bootgate
description: Bootstrap-token authentication webhook for one Kubernetes cluster or a fleet
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.27.0-0"
keywords: [authentication, bootstrap-token, cluster-api, kamaji, kubeadm]
