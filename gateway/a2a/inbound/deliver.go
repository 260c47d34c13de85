package inbound

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"parley/clients/sdk"
	"parley/gateway/egress"
	"parley/spec"
)

const (
	maxDeliveries   = 256
	callbackTimeout = 10 * time.Second
)

// runDeliveries tells callbacks of their tasks' steps, in order and at least once, until ctx ends.
func (s *Server) runDeliveries(ctx context.Context) {
	busy, finished := map[string]bool{}, make(chan string, 2*maxDeliveries)
	for ctx.Err() == nil {
		// A claim passes over what is busy, so it is made afresh when a delivery ends.
		claiming, giveUp := context.WithCancel(ctx)
		claimed := make(chan []spec.A2ADelivery, 1)
		if keys := slices.Collect(maps.Keys(busy)); len(keys) < maxDeliveries {
			go func() { claimed <- s.claim(claiming, keys) }()
		}
		select {
		case deliveries := <-claimed:
			for _, delivery := range deliveries {
				busy[delivery.Key] = true
				go func() {
					s.deliver(ctx, delivery)
					finished <- delivery.Key
				}()
			}
		case key := <-finished:
			delete(busy, key)
		case <-ctx.Done():
		}
		giveUp()
	}
}

func (s *Server) claim(ctx context.Context, busy []string) []spec.A2ADelivery {
	due, err := sdk.Call(ctx, s.core, spec.ClaimA2APushes, &spec.WithBody[spec.A2AClaim]{Body: spec.A2AClaim{Busy: busy}})
	if err != nil && sdk.Sleep(ctx, failurePause) == nil {
		outageLog.Do(func() { slog.Error("cannot ask the core for callbacks", "error", err) })
	}
	return due.Deliveries
}

func (s *Server) deliver(ctx context.Context, delivery spec.A2ADelivery) {
	report := spec.A2ADelivered{Key: delivery.Key}
	for _, step := range delivery.Task.Steps {
		if report.Failed = !s.tell(ctx, delivery, step); report.Failed {
			break
		}
		report.Position, report.Last = step.Position, step.State.Final()
	}
	if _, err := ask(ctx, s, spec.ReportA2APush, report); err != nil {
		_ = sdk.Sleep(ctx, failurePause) // It will be delivered again, but not at once.
	}
}

// tell follows no redirect, so a callback's credentials reach only the origin that they were given for.
func (s *Server) tell(ctx context.Context, delivery spec.A2ADelivery, step spec.A2AStep) (taken bool) {
	push, secrets := delivery.Push, http.Header{}
	if push.Token != "" { // The official SDKs differ on its name.
		secrets.Set("A2A-Notification-Token", push.Token)
		secrets.Set("X-A2A-Notification-Token", push.Token)
	}
	if push.Credentials != "" {
		secrets.Set("Authorization", push.Scheme+" "+push.Credentials)
	}
	client := s.guard.Client(egress.Options{Timeout: callbackTimeout, Credential: egress.Credential{Origin: push.URL, Header: secrets}})
	for i, update := range updatesOf(delivery.Task, step) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, push.URL, bytes.NewReader(spec.MustEncode(a2a.StreamResponse{Event: update})))
		if err != nil {
			return false
		}
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Idempotency-Key", fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, delivery.Key, step.Position, i))))
		response, err := client.Do(request)
		if err != nil {
			return false
		}
		_ = response.Body.Close()
		if response.StatusCode/100 != 2 {
			return false
		}
	}
	return true
}
