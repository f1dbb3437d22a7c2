#include "server/http/deferral.h"

#include "cache/clock.h"
#include "server/http/connection.h"

#include <utlist.h>

static void deferrals_on_timer(uv_timer_t *timer)
{
    deferrals_resume_due(timer->data);
}

static void deferrals_on_wakeup(uv_async_t *wakeup)
{
    deferrals_resume_due(wakeup->data);
}

/* Makes the timer fire no later than this. If it fires early, it is just set again. */
static void deferrals_set_timer(struct deferrals *deferrals, int64_t due, int64_t now)
{
    if (uv_is_active((uv_handle_t *)&deferrals->timer) && deferrals->timer_due <= due)
        return;
    deferrals->timer_due = due;
    uint64_t delay_ms = 1;
    if (due > now)
        delay_ms += (uint64_t)((due - now) / MILLISECOND);
    (void)uv_timer_start(&deferrals->timer, deferrals_on_timer, delay_ms, 0);
}

bool deferrals_start(struct deferrals *deferrals, uv_loop_t *loop)
{
    (void)uv_timer_init(loop, &deferrals->timer);
    deferrals->timer.data = deferrals;
    deferrals->wakeup.data = deferrals;
    return uv_async_init(loop, &deferrals->wakeup, deferrals_on_wakeup) == 0;
}

void deferrals_add(struct deferrals *deferrals, struct connection *connection)
{
    int64_t now = clock_monotonic();
    suspension_begin(&connection->suspension);
    connection_entry_set_deferred(&connection->entry, now);
    LL_PREPEND2(deferrals->connections, connection, next_deferred);
    deferrals_set_timer(deferrals, connection->request.exchange.deferred_until, now);
}

/* The reply has the whole of a request's deadline in which to be sent. */
static void deferral_end(struct connection *connection)
{
    connection_entry_set_busy(&connection->entry, clock_monotonic());
    suspension_end(&connection->suspension);
}

static void deferral_resume_if_due(struct connection *connection, int64_t now)
{
    const struct port *port = connection->set->port;
    struct exchange *exchange = &connection->request.exchange;
    /* A dropped connection keeps its descriptor for as long as it is suspended. */
    if (port->deferrals_ended || connection->entry.dropped)
        exchange->may_defer = false;

    /* The flag is cleared first, so that a wake that comes while the service looks is not lost. */
    bool woken = atomic_exchange(&exchange->woken, false);
    if (!woken && exchange->may_defer && now < exchange->deferred_until)
        return;
    connection_identify(connection);
    port->options.service.resume(port->options.service.context, exchange);
}

void deferrals_resume_due(struct deferrals *deferrals)
{
    int64_t now = clock_monotonic();
    struct connection **link = &deferrals->connections;
    while (*link) {
        struct connection *connection = *link;
        const struct exchange *exchange = &connection->request.exchange;
        deferral_resume_if_due(connection, now);
        if (exchange_has_reply(exchange)) {
            *link = connection->next_deferred;
            deferral_end(connection);
        } else {
            link = &connection->next_deferred;
            deferrals_set_timer(deferrals, exchange->deferred_until, now);
        }
    }
}
