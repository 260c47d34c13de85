package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

const (
	exportRooms = 4
	counsel     = 1 // the person who is given the legal role
)

// exportedMessages is a million in a full run, and grows with the cube of the duration up to there.
func exportedMessages(duration time.Duration) int {
	share := min(duration.Seconds()/5, 1)
	return max(1, int(1e6*share*share*share)/exportRooms) * exportRooms
}

// export times "parley legal export" from start to exit. It adds the rate of
// "parley verify", and the peak memory of the server and of the verifier.
func export(ctx context.Context, t *trial) (float64, error) {
	p, messages := t.server.(*parleyServer), exportedMessages(t.duration)
	var ms float64
	err := inTurn(
		func() error { return p.fillUnderHold(ctx, messages, t.bodyBytes) },
		func() error { return p.restart(ctx) }, // so that the peak of its memory is the export's
		func() (err error) {
			ms, err = elapsed(func() error { return p.export(ctx) })
			return err
		},
		t.measuring("exportmemory", func() (float64, error) { return memoryMiB(p.PID(), "VmHWM") }),
		func() error { return t.measureVerify(ctx, p.exportPath(), messages) })
	return float64(messages) / ms * 1000, err
}

// fillUnderHold has the host write messages in a few rooms, and counsel place a hold on them.
func (p *parleyServer) fillUnderHold(ctx context.Context, messages, bodyBytes int) error {
	rooms, err := createRooms(ctx, p.clients[host], exportRooms)
	if err != nil {
		return err
	}
	admin, err := p.Admin()
	if err != nil {
		return err
	}
	roles := &spec.ToPerson[spec.RoleList]{Person: handle(counsel), Body: spec.RoleList{Roles: []spec.DomainRole{spec.Legal}}}
	if _, err := sdk.Call(ctx, admin, spec.SetRoles, roles); err != nil {
		return err
	}
	return inTurn(
		func() error { return pour(ctx, p.clients[host], messages, evenlyOver(rooms, bodyBytes)) },
		func() error {
			return p.cli(ctx, counsel, "legal", "hold", "place", "--matter", "bench", "--custodian", handle(host))
		},
		func() error { return p.awaitIndex(ctx) })
}

func (p *parleyServer) exportPath() string { return filepath.Join(p.DataDir, "export.zip") }

func (p *parleyServer) export(ctx context.Context) error {
	return p.cli(ctx, counsel, "legal", "export", "--matter", "bench", "--format", "rsmf", "--out", p.exportPath())
}

func (t *trial) measureVerify(ctx context.Context, path string, messages int) error {
	cmd, start := rig.Command(ctx, "verify", path, "--json"), time.Now()
	var printed bytes.Buffer
	cmd.Stdout, cmd.Stderr = &printed, os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	t.figures["verifymemory"] = watchPeak(cmd.Process.Pid)
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("parley verify: %w", err)
	}
	out := printed.Bytes()
	t.figures["verify"] = float64(messages) / time.Since(start).Seconds()
	var verified struct {
		Events    int `json:"events"`
		Omissions int `json:"omissions"`
	}
	if err := json.Unmarshal(out, &verified); err != nil || verified.Events != messages+exportRooms || verified.Omissions != 0 {
		return fmt.Errorf("%d messages were sent to %d rooms, and parley verify says %s", messages, exportRooms, out)
	}
	return nil
}
