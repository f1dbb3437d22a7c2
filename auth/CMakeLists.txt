bootgate_library(auth
  authenticate.c digest.c envelope.c groups.c policy.c reason.c review.c token.c
  document/arena.c document/document.c document/json.c document/yaml.c document/yaml_scalar.c
  secret/finding.c secret/inspect.c secret/manifest.c secret/object.c secret/secret.c
  text/base64.c text/buffer.c text/instant.c text/printable.c text/problem.c text/span.c text/unicode.c)
target_link_libraries(auth PUBLIC PkgConfig::JANSSON PkgConfig::OPENSSL PRIVATE PkgConfig::YAML)
set_source_files_properties(envelope.c PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
