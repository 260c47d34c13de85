package serve

import (
	"net"
	"net/http"
	"sync"
)

// unused are the connections that have brought no request yet. Clients open such spares,
// and [http.Server.Shutdown] would wait five seconds for them.
type unused struct{ connections sync.Map }

func (u *unused) note(connection net.Conn, state http.ConnState) {
	if state == http.StateNew {
		u.connections.Store(connection, nil)
	} else {
		u.connections.Delete(connection)
	}
}

func (u *unused) close() {
	for connection := range u.connections.Range {
		_ = connection.(net.Conn).Close()
	}
}
