package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"parley/clients/sdk"
	"parley/clients/sdk/softkey"
	"parley/spec"
	"parley/sytest/rig"
)

const (
	crowdPeople   = 10_000
	fewMembers    = 10
	signUpsAtOnce = 16
	maxJoins      = 200
)

// gatherCrowd signs people up, each with one device. The demo's own people would
// weigh on the server's memory, and on every start.
func (p *parleyServer) gatherCrowd(ctx context.Context, count int) ([]*sdk.Client, error) {
	if err := p.configure(ctx, "[rates.anonymous]\nper_second = 1e9\nburst = 1000000000"); err != nil {
		return nil, err
	}
	admin, err := p.Admin()
	if err != nil {
		return nil, err
	}
	crowd := make([]*sdk.Client, count)
	return crowd, inParallel(ctx, count, signUpsAtOnce, func(ctx context.Context, i int) error {
		name, key := handle(len(p.clients)+i), softkey.New()
		key.HTTP = sharedConnections
		account := spec.NewAccount{Handle: name, Name: name, Email: name + "@example.com"}
		invitation, err := sdk.Call(ctx, admin, spec.Invite, &spec.WithBody[spec.NewInvitation]{Body: spec.NewInvitation{Email: account.Email, Handle: name}})
		if err != nil {
			return err
		}
		if _, err := key.Redeem(ctx, invitation.URL, account); err != nil {
			return err
		}
		crowd[i], err = rig.Enrol(ctx, p.URL, key)
		return err
	})
}

var sharedConnections = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: signUpsAtOnce}}

// roomOf returns a room of the host and some others.
func (p *parleyServer) roomOf(ctx context.Context, others []*sdk.Client) (spec.RoomID, error) {
	rooms, err := createRooms(ctx, p.clients[host], 1)
	if err != nil {
		return "", err
	}
	return rooms[0], pour(ctx, p.clients[host], len(others), func(i int) (spec.RoomID, spec.Submission) {
		return rooms[0], sdk.NewSubmission(spec.MemberAdd, spec.Refs{Subject: others[i].Identity().Person}, nil)
	})
}

// crowdedRoom times a send, a join and a page of the roster, in a very large room and in a small one.
func crowdedRoom(ctx context.Context, t *trial) (float64, error) {
	p := t.server.(*parleyServer)
	crowd, err := p.gatherCrowd(ctx, t.sized(crowdPeople)-1)
	if err != nil {
		return 0, err
	}
	large, largeErr := p.roomOf(ctx, crowd)
	small, smallErr := p.roomOf(ctx, crowd[:fewMembers-1])
	err = inTurn(
		func() error { return errors.Join(largeErr, smallErr, p.awaitIndex(ctx)) },
		func() error { return p.measureRoom(ctx, t, "few", small) },
		func() error { return p.measureRoom(ctx, t, "crowd", large) })
	return t.figures["crowdsend"], err
}

func (p *parleyServer) measureRoom(ctx context.Context, t *trial, prefix string, id spec.RoomID) (err error) {
	s, newcomer := &sender{room: &parleyRoom{p, id}}, p.clients[1]
	if s.send, err = s.room.sender(ctx, host); err != nil {
		return err
	}
	t.rooms, t.senders = append(t.rooms, s.room), append(t.senders, s)
	return inTurn(
		t.timing(prefix+"send", 50, func() error { return t.sendOne(ctx, s) }),
		func() error { return p.awaitIndex(ctx) },
		t.measuring(prefix+"join", func() (_ float64, err error) {
			var times []time.Duration
			for end := time.Now().Add(t.duration); err == nil && len(times) < maxJoins && time.Now().Before(end); {
				err = errors.Join(timeInto(&times, func() error { return act(ctx, newcomer, id, spec.MemberJoin) }), act(ctx, newcomer, id, spec.MemberLeave))
			}
			return percentileOf(times, 50), err
		}),
		t.timing(prefix+"roster", 50, func() error {
			page, err := sdk.Call(ctx, p.clients[host], spec.ListMembers, &spec.MemberQuery{Room: id, PageQuery: spec.PageQuery{Limit: fewMembers}})
			if err == nil && len(page.Members) != fewMembers {
				err = fmt.Errorf("a page of the roster has %d members, not %d", len(page.Members), fewMembers)
			}
			return err
		}))
}
