/* Takes a request from libmicrohttpd in pieces, within its limits, has the service answer it, and hands back
 * the reply. These are libmicrohttpd's callbacks, in the order of their calls, all on the worker's thread. */
#pragma once

#include <microhttpd.h>

/* For MHD_OPTION_URI_LOG_CALLBACK. What it returns becomes *context in the other two. */
void *request_on_first_line(void *unused, const char *uri, struct MHD_Connection *mhd);

/* The access handler. It is called for the head, for each piece of the body, at the body's end, and again
 * after a suspension. MHD_NO closes the connection. */
enum MHD_Result request_on_progress(void *unused, struct MHD_Connection *mhd, const char *path,
                                    const char *method, const char *version, const char *upload,
                                    size_t *upload_size, void **context);

/* For MHD_OPTION_NOTIFY_COMPLETED. */
void request_on_end(void *unused, struct MHD_Connection *mhd, void **context,
                    enum MHD_RequestTerminationCode code);
