/* What kube-apiserver says of one Node, for a name that is a string literal or a format. */
#pragma once

#define NODE_CREATED "2030-01-01T00:00:00Z"

/* labels and conditions are JSON with commas between. */
#define NODE_JSON(name, labels, conditions)                                         \
    "{\"kind\":\"Node\",\"apiVersion\":\"v1\",\"metadata\":{\"name\":\"" name "\"," \
    "\"creationTimestamp\":\"" NODE_CREATED "\",\"labels\":{" labels                \
    "}},\"status\":{\"conditions\":[" conditions "]}}"

#define CONDITION_JSON(type, status) "{\"type\":\"" type "\",\"status\":\"" status "\"}"

#define NODE_ABSENT_JSON(name)                                                                   \
    "{\"kind\":\"Status\",\"apiVersion\":\"v1\",\"status\":\"Failure\",\"reason\":\"NotFound\"," \
    "\"details\":{\"name\":\"" name "\",\"kind\":\"nodes\"},\"code\":404}"
