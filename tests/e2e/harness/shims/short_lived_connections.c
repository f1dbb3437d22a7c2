/* Preloaded around curl_easy_init. From 8.17, libcurl by default reuses no connection that is a day old. This
 * gives any libcurl the same default, with one second for the day. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <curl/curl.h>
#include <dlfcn.h>

CURL *curl_easy_init(void)
{
    CURL *(*real)(void) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "curl_easy_init");
    CURL *easy = real();
    if (easy)
        (void)curl_easy_setopt(easy, CURLOPT_MAXLIFETIME_CONN, 1L);
    return easy;
}
