package queue

import (
	"context"

	"parley/supervisor/tools"
)

// SaveProxy keeps an MCP server with its key and secrets, in place of any other for its service.
func (q *Queue) SaveProxy(ctx context.Context, proxy tools.Proxy) error {
	return q.write(ctx, func(b *batch) {
		b.erase(`INSERT OR REPLACE INTO proxies VALUES (?, ?)`, proxy.Service, sealer{q, "proxy " + proxy.Service}.encode(proxy))
	})
}

// RemoveProxy erases a service's MCP server.
func (q *Queue) RemoveProxy(ctx context.Context, service string) error {
	return q.write(ctx, func(b *batch) { b.erase(`DELETE FROM proxies WHERE service = ?`, service) })
}

// Proxies returns the MCP servers by service.
func (q *Queue) Proxies(ctx context.Context) ([]tools.Proxy, error) {
	return unsealAll[tools.Proxy](ctx, q, "proxy ", `SELECT service, proxy FROM proxies ORDER BY service`)
}
