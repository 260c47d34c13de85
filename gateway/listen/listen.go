// Package listen puts a gateway on the network.
package listen

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/netutil"

	"parley/gateway/certfile"
	"parley/spec"
)

// Flags say where a gateway listens, and with which certificate.
type Flags struct {
	Address string
	// MaxConnections, if set, has further ones wait.
	MaxConnections    int
	certFile, keyFile string
}

// AddFlags adds them to a command.
func AddFlags(cmd *cobra.Command, address string) *Flags {
	var f Flags
	cmd.Flags().StringVar(&f.Address, "listen", address, "listen on `ADDR`")
	cmd.Flags().StringVar(&f.certFile, "cert-file", "", "serve the certificate chain in `FILE`")
	cmd.Flags().StringVar(&f.keyFile, "key-file", "", "read the certificate's key from `FILE`")
	cmd.MarkFlagsRequiredTogether("cert-file", "key-file")
	return &f
}

// Plain reports whether there is no certificate.
func (f *Flags) Plain() bool { return f.certFile == "" }

// Serve answers until ctx ends, and then cuts its callers off: a gateway holds nothing that they cannot ask for again.
func (f *Flags) Serve(ctx context.Context, server *http.Server, ready func()) (err error) {
	server.ReadHeaderTimeout, server.ErrorLog = 10*time.Second, slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug)
	if host, _, _ := net.SplitHostPort(f.Address); !f.Plain() {
		server.TLSConfig, err = certfile.Load(f.certFile, f.keyFile)
	} else if !spec.IsLoopback(host) {
		err = errors.New("the gateway needs --cert-file and --key-file to listen anywhere but on loopback")
	}
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", f.Address)
	if err != nil {
		return err
	}
	if f.MaxConnections > 0 {
		listener = netutil.LimitListener(listener, f.MaxConnections)
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	ready()
	if f.Plain() {
		return server.Serve(listener)
	}
	return server.ServeTLS(listener, "", "")
}
