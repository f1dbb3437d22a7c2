bootgate_library(cache
  clock.c fingerprint.c fleet.c observer.c priority.c
  cluster/cluster.c cluster/health.c cluster/history.c cluster/intake.c cluster/registry.c cluster/store.c
  files/file_set.c files/follow.c files/manifests.c files/pem.c
  kube/channel.c kube/client.c kube/client_pair.c kube/endpoint.c kube/feed.c kube/kubeconfig.c kube/pacer.c
  kube/libcurl.c kube/reflector.c kube/selector.c kube/transfers.c kube/url.c
  sources/discovery.c sources/kubeconfig_file.c sources/kubeconfig_folder.c sources/member.c sources/preset.c
  sources/tokens.c)
target_include_directories(cache SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR})
target_link_libraries(cache PUBLIC auth PkgConfig::CURL PkgConfig::UV Threads::Threads)
