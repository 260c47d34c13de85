package sytest_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func numberedTexts(n int) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprint("message ", i+1))
	}
	return texts
}

// mustSendAll pipelines texts, calling before with each one's index, and waits for their receipts.
func mustSendAll(t *testing.T, c *sdk.Client, room spec.RoomID, texts []string, before func(int)) {
	t.Helper()
	socket, err := c.Connect(t.Context(), sdk.SocketOptions{GiveUpAfter: time.Minute})
	require.NoError(t, err)
	defer socket.Close()
	sent := make([]*sdk.Pending, len(texts))
	for i, text := range texts {
		if before != nil {
			before(i)
		}
		sent[i], err = socket.Send(t.Context(), room, sdk.Message(text))
		require.NoError(t, err)
	}
	for _, pending := range sent {
		_, err := pending.Wait(t.Context())
		require.NoError(t, err)
	}
}

// brittleConn breaks once it has delivered some bytes, and loses what was on its way.
type brittleConn struct {
	net.Conn
	left int
}

func (c *brittleConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if c.left -= n; c.left < 0 {
		c.Close()
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}

// overBrittleLink returns a client whose first connections break, and counts them.
func overBrittleLink(s *rig.Server, c *sdk.Client, breaks int64, dials *atomic.Int64) *sdk.Client {
	return c.With(sdk.Options{HTTP: &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := s.Transport().DialContext(ctx, network, address)
		if err != nil || dials.Add(1) > breaks {
			return conn, err
		}
		return &brittleConn{conn, 40_000}, nil
	}}}})
}

func TestSDKSocketLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		const breaks = 4
		s := rig.MustStart(t, rig.Options{Database: db})
		alice, bob := s.MustClient(t, "alice"), s.MustClient(t, "bob")
		room, texts := rig.MustCreateRoom(t, "brittle", alice, bob), numberedTexts(2000)

		var senderDials, readerDials, received atomic.Int64
		var events []spec.Event
		reader, err := overBrittleLink(s, bob, breaks, &readerDials).Connect(t.Context(), sdk.SocketOptions{Since: spec.CursorNow, OnSync: func(page *spec.SyncPage) error {
			events = append(events, page.Events...)
			received.Store(int64(len(events)))
			return nil
		}})
		require.NoError(t, err)
		defer reader.Close()
		mustSendAll(t, overBrittleLink(s, alice, breaks, &senderDials), room, texts, func(i int) {
			if i == len(texts)*3/4 {
				s.Kill()
				s.MustRestart(t)
			}
		})
		rig.Eventually(t, "the reader has every message", func() bool { return received.Load() >= int64(len(texts)) })
		reader.Close()

		require.Equal(t, texts, rig.Messages(rig.MustHistory(t, alice, room)))
		require.Equal(t, texts, rig.Messages(events))
		require.Greater(t, min(senderDials.Load(), readerDials.Load()), int64(breaks))
	})
}

func TestSDKSocketUnderLimits(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{Config: "[rates.sends]\nper_second = 40\nburst = 20\n"})
	alice := s.MustClient(t, "alice")
	room := rig.MustCreateRoom(t, "limited", alice)

	t.Run("a rate limit slows it and keeps the order", func(t *testing.T) {
		var dials atomic.Int64
		texts := numberedTexts(50)
		mustSendAll(t, overBrittleLink(s, alice, 0, &dials), room, texts, nil)
		require.Equal(t, texts, rig.Messages(rig.MustHistory(t, alice, room)))
		require.Greater(t, dials.Load(), int64(1))
	})
	t.Run("a revocation ends it", func(t *testing.T) {
		device := s.MustEnrol(t, "alice")
		socket, err := device.Connect(t.Context(), sdk.SocketOptions{})
		require.NoError(t, err)
		rig.MustCall(t, alice, spec.RevokeHarness, &spec.ByID{ID: string(device.Identity().Harness)})
		rig.Eventually(t, "the socket ends", func() bool { return socket.Err() != nil })
		_, err = socket.Submit(t.Context(), room, sdk.Message("too late"))
		require.Equal(t, spec.Revoked, spec.CodeOf(err))
	})
	t.Run("a long outage ends it, if it is to give up", func(t *testing.T) {
		socket, err := alice.Connect(t.Context(), sdk.SocketOptions{GiveUpAfter: 200 * time.Millisecond})
		require.NoError(t, err)
		s.Kill()
		_, err = socket.Submit(t.Context(), room, sdk.Message("into the void"))
		require.ErrorIs(t, err, sdk.ErrUnreachable)
	})
}
