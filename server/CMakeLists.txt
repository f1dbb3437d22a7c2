bootgate_library(server
  setting.c
  api/inventory.c api/metrics.c api/review.c api/routes.c api/tallies.c api/token_report.c
  commands/command.c commands/lint.c commands/token_new.c
  commands/ask/explain.c commands/ask/merge.c commands/ask/replicas.c commands/ask/status.c commands/ask/tokens.c
  commands/certificate.c
  commands/doctor/api_server_flags.c commands/doctor/cluster.c commands/doctor/cluster_info.c
  commands/doctor/connection.c commands/doctor/doctor.c commands/doctor/report.c commands/doctor/webhook.c
  commands/init/advice.c commands/init/carry_out.c commands/init/folder.c commands/init/hosts.c commands/init/init.c
  commands/init/pair.c commands/init/plan.c commands/init/survey.c
  commands/serve/options.c commands/serve/resources.c commands/serve/serve.c
  http/address.c http/connection.c http/errands.c http/exchange.c http/listener.c http/request.c http/roster.c
  http/wire.c http/worker.c
  log/log.c log/stream.c
  tls/caller.c tls/client_ca.c tls/deny_list.c tls/identity.c tls/serving_pair.c)
target_link_libraries(server PUBLIC cache PkgConfig::MICROHTTPD PkgConfig::GNUTLS)

add_executable(bootgate main.c)
target_link_libraries(bootgate PRIVATE server)
set_target_properties(bootgate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS bootgate)
