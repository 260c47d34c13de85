package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"parley/clients/sdk"
	"parley/spec"
)

const (
	teamPeople  = 50
	dialsAtOnce = 256
	// settling is how long a server is left alone before its memory counts as idle.
	settling = 5 * time.Second
)

// online is the sockets of a crowd, each of whom is in one large room and one team's.
type online struct {
	crowd   []*sdk.Client
	sockets []*sdk.Socket
	synced  atomic.Int64 // pages that said they were the last
}

func (o *online) connect(ctx context.Context) error {
	return inParallel(ctx, len(o.crowd), dialsAtOnce, func(ctx context.Context, i int) (err error) {
		o.sockets[i], err = o.crowd[i].Connect(ctx, sdk.SocketOptions{Since: spec.CursorNow, OnSync: func(page *spec.SyncPage) error {
			if !page.More {
				o.synced.Add(1)
			}
			return nil
		}})
		return err
	})
}

func (o *online) close() error {
	for _, socket := range o.sockets {
		if socket != nil {
			socket.Close()
		}
	}
	return nil
}

// await returns when each socket has caught up once more.
func (o *online) await(ctx context.Context) error {
	defer o.synced.Store(0)
	return eventually(ctx, func() error {
		if synced := o.synced.Load(); synced < int64(len(o.crowd)) {
			return fmt.Errorf("only %d of %d sockets have caught up", synced, len(o.crowd))
		}
		return nil
	})
}

// idleSockets returns the memory that each of a crowd's sockets takes. It adds the server's
// without them, how soon all are back after a restart, and what their coming does to a sender.
func idleSockets(ctx context.Context, t *trial) (float64, error) {
	p := t.server.(*parleyServer)
	crowd, err := p.gatherCrowd(ctx, t.sized(crowdPeople))
	if err != nil {
		return 0, err
	}
	for _, members := range append(slices.Collect(slices.Chunk(crowd, teamPeople)), crowd) {
		if _, err := p.roomOf(ctx, members); err != nil {
			return 0, err
		}
	}
	o := &online{crowd: crowd, sockets: make([]*sdk.Socket, len(crowd))}
	defer o.close()
	connect := func() error {
		return inTurn(func() error { return o.connect(ctx) }, func() error { return o.await(ctx) })
	}
	settled := func() (float64, error) {
		time.Sleep(settling)
		return residentMiB(p.PID())
	}
	err = inTurn(
		func() error { return p.awaitIndex(ctx) },
		func() error { return p.restart(ctx) },
		t.measuring("idlememory", settled),
		connect,
		t.measuring("sockets", func() (float64, error) {
			resident, err := settled()
			return (resident - t.figures["idlememory"]) * 1024 / float64(len(crowd)), err
		}),
		t.measuring("reconnect", func() (float64, error) {
			return elapsed(func() error { return errors.Join(p.restart(ctx), o.await(ctx)) })
		}),
		o.close,
		func() error { return p.measureStrain(ctx, t, "storm", connect) })
	return t.figures["sockets"], err
}
