#include "cache/kube/url.h"

#include <curl/curl.h>

void url_append_escaped(struct buffer *url, struct span text)
{
    char *escaped = curl_easy_escape(NULL, text.data, (int)text.size);
    if (!escaped)
        url->fault = BUFFER_NO_MEMORY;
    buffer_append_text(url, escaped);
    curl_free(escaped);
}
