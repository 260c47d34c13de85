// Package serve puts a homeserver on the network: it listens, speaks TLS or
// stands behind a proxy, and shuts down without dropping a request.
package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"parley/homeserver"
	"parley/homeserver/config"
	"parley/spec"
	"parley/spec/tcp"
)

// A socket is exempt from these timeouts, and keeps its own.
const (
	headerTimeout   = 10 * time.Second
	requestTimeout  = 30 * time.Second // to read a request, body included
	responseTimeout = spec.MaxSyncWait + time.Minute
	idleTimeout     = 2 * time.Minute
	shutdownTimeout = 20 * time.Second
	maxHeaderBytes  = 128 << 10
)

// Instance is an open homeserver and the address that is bound for it.
type Instance struct {
	*homeserver.Server
	homeserver.Options

	config   *config.Config
	listener net.Listener
}

// Open binds the address, which settles the origin, and opens the homeserver.
// Connections wait until [Instance.Serve].
func Open(ctx context.Context, c *config.Config, release string, demo bool) (*Instance, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; stop the program that has the port, or choose another with --listen", err)
	}
	i := &Instance{config: c, listener: tcp.Listener{Listener: listener}}
	if i.Options, err = optionsOf(c, c.Origin(i.address().Port), release, demo); err == nil {
		i.Server, err = homeserver.Open(ctx, i.Options)
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return i, nil
}

func (i *Instance) address() *net.TCPAddr { return i.listener.Addr().(*net.TCPAddr) }

// Serve answers with handler until ctx ends, then finishes the requests that
// are under way. It calls ready once clients can connect.
func (i *Instance) Serve(ctx context.Context, handler http.Handler, ready func()) error {
	certificates, err := i.certificates()
	if err != nil {
		return err
	}
	defer certificates.stop()
	stopMetrics, err := i.serveMetrics(ctx)
	if err != nil {
		return err
	}
	defer stopMetrics()
	var spares unused
	server := &http.Server{
		Handler: i.front(handler), TLSConfig: certificates.tls, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: responseTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn), ConnState: spares.note,
	}
	server.RegisterOnShutdown(spares.close)
	failed := make(chan error, 1)
	go func() {
		if certificates.tls == nil {
			failed <- server.Serve(i.listener)
		} else {
			failed <- server.ServeTLS(i.listener, "", "")
		}
	}()
	if err = certificates.obtain(ctx); err == nil {
		if err := i.ListenForPartners(ctx); err != nil {
			slog.Error("partners cannot reach this server", "error", err)
		}
		if err := i.ListenForOutsiders(ctx); err != nil {
			slog.Error("outsiders cannot reach the published agents", "error", err)
		}
		slog.Info("serving", "listen", i.listener.Addr().String(), "origin", i.Origin.String())
		ready()
		select {
		case err = <-failed:
		case <-ctx.Done():
		}
	}
	i.shutDown(context.WithoutCancel(ctx), server)
	return err
}

func (i *Instance) shutDown(ctx context.Context, server *http.Server) {
	slog.Info("shutting down")
	ctx, cancel := context.WithTimeout(ctx, shutdownTimeout)
	defer cancel()
	i.Drain(ctx)
	if err := server.Shutdown(ctx); err != nil {
		slog.Warn("cutting off the requests that did not finish in time", "error", errors.Join(err, server.Close()))
	}
}

// Close frees the address and closes the homeserver.
func (i *Instance) Close() error {
	_ = i.listener.Close() // Serve has closed it, if it ran.
	return i.Server.Close()
}
