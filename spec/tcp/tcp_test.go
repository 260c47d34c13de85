package tcp_test

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"

	"parley/spec/tcp"
)

func pair() (dialled, accepted net.Conn, stop func(), err error) {
	listener, err := nettest.NewLocalListener("tcp")
	if err != nil {
		return nil, nil, nil, err
	}
	defer listener.Close()
	if dialled, err = tcp.Dialer(nil)(context.Background(), "tcp", listener.Addr().String()); err == nil {
		accepted, err = tcp.Listener{Listener: listener}.Accept()
	}
	return dialled, accepted, func() { dialled.Close(); accepted.Close() }, err
}

func TestConnectionsBehaveAsAnyOther(t *testing.T) { nettest.TestConn(t, pair) }

func TestWritesThatFillTheSocketArriveWhole(t *testing.T) {
	dialled, accepted, stop, err := pair()
	require.NoError(t, err)
	defer stop()
	require.NoError(t, dialled.(interface{ SetWriteBuffer(int) error }).SetWriteBuffer(32<<10))
	sent := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		defer dialled.Close()
		for chunk := range slices.Chunk(sent, 60_000) {
			_, _ = dialled.Write(chunk)
		}
	}()
	received, err := io.ReadAll(iotest.HalfReader(accepted))
	require.NoError(t, err)
	require.True(t, bytes.Equal(sent, received))
}
