#include "server/http/suspension.h"

void suspension_begin(struct suspension *suspension)
{
    MHD_suspend_connection(suspension->mhd);
    suspension->active = true;
}

void suspension_end(struct suspension *suspension)
{
    /* These are copied first, because the suspension may be freed once its connection has resumed. */
    struct MHD_Connection *mhd = suspension->mhd;
    uv_async_t *wakeup = suspension->wakeup;

    bool was_active = atomic_exchange(&suspension->active, false);
    if (!was_active)
        return;
    MHD_resume_connection(mhd);
    (void)uv_async_send(wakeup);
}

bool suspension_is_active(const struct suspension *suspension)
{
    return suspension->active;
}
